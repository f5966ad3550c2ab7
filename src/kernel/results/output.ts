// Shows each line of a command's output to the rules of every runner.

import { RunnerReader } from "./runner-reader.ts";
import { ava, bun, jasmine, jest, mocha, playwright, vitest } from "./runners/javascript.ts";
import { cargo, ctest, go, gotestsum, nextest } from "./runners/native.ts";
import { builds, minitest, phpunit, plain, prove, rspec, surefire } from "./runners/others.ts";
import { pytest, unittest } from "./runners/python.ts";
import { node, tap } from "./runners/tap.ts";

const RUNNERS = Object.entries({
  ...{ tap, node, bun, jest, vitest, mocha, ava, playwright, jasmine, pytest, unittest },
  ...{ cargo, nextest, go, gotestsum, ctest, surefire, builds, rspec, minitest, phpunit, prove, plain },
});

/** Runners put what matters at a line's ends. Dropping the middle bounds what any pattern can cost. */
const KEPT = { start: 800, end: 200 };
/** What pnpm, bun, turbo and concurrently put before each line of one of several commands that run at once. */
const PREFIX = /^([\w@./-]+[ :]test:|\[\d\])(?: |$)/;
const MOST_STREAMS = 2000;

/** The lines of one command, or of several that ran one after another. */
class Stream {
  readonly readers = RUNNERS.map(([runner, addRules]) => {
    const reader: RunnerReader = new RunnerReader(runner, () => this.finished(reader));
    addRules(reader);
    return reader;
  });
  private previous = "";
  private followsBlank = false;

  line(line: string): void {
    const running = this.readers.find((reader) => reader.isRunning);
    for (const reader of running ? [running] : this.readers) {
      reader.previous = this.previous;
      reader.followsBlank = this.followsBlank;
      reader.read(line);
    }
    this.followsBlank = line === "";
    if (line !== "") this.previous = line;
  }

  private finished(latest: RunnerReader): void {
    for (const reader of this.readers) {
      reader.isLatest = reader === latest;
      if (!reader.isRunning) reader.dropUnfinished();
    }
  }
}

/** Which of several interleaved commands, or packages of `go test -json`, a line is from, and what it says. */
function unwrap(line: string): [source: string, line: string] {
  const [, goPackage, output] = /^\{"Time":.*?"Package":"([^"]*)".*?"Output":("(?:[^"\\]|\\.)*")/.exec(line) ?? [];
  if (goPackage && output) return [goPackage, output.slice(1, -1).replaceAll("\\t", "\t").replace(/\\n$/, "")];
  const [prefix = "", source = ""] = PREFIX.exec(line) ?? [];
  return [source, line.slice(prefix.length)];
}

export class OutputReader {
  private readonly streams = new Map<string, Stream>();

  line(text: string): void {
    // The line as a terminal would leave it.
    const plain = Bun.stripANSI(text).trimEnd();
    const whole = plain.slice(plain.lastIndexOf("\r") + 1);
    const isLong = whole.length > KEPT.start + KEPT.end;
    const [source, line] = unwrap(isLong ? `${whole.slice(0, KEPT.start)}…${whole.slice(-KEPT.end)}` : whole);
    const key = this.streams.has(source) || this.streams.size < MOST_STREAMS ? source : "";
    this.streams.getOrInsertComputed(key, () => new Stream()).line(line);
  }

  readers(): RunnerReader[] {
    return [...this.streams.values()].flatMap(({ readers }) => readers);
  }
}
