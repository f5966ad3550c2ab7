// An answer starts a new conversation. So an attempt that a question pauses leaves what it had read for the next one.
import * as s from "../../protocol/schema.ts";
import { clip, joined, listed } from "../../protocol/text.ts";
import type { LeasedUnit } from "../../stores/units.ts";
import { readIfThere, writeDurably } from "../../system/files.ts";
import { changedSoFar } from "../../worktree/change.ts";
import type { Workspace } from "../../worktree/workspace.ts";
import { areUnchanged, contentsNamed } from "./named-files.ts";

const READING_TOOLS = ["read", "grep", "find", "ls", "bash"];
/** In characters. */
const LONGEST = { call: 200, callNotRun: 1000, result: 6000, handover: 24_000 };

const Reading = s.object({
  call: s.string,
  result: s.string,
  /** The files that it names, as they were. */
  files: s.record(s.string),
  /** Whether the result is a file's text, and so is true for as long as `files` are unchanged. */
  isFileText: s.boolean,
});
type Reading = s.Infer<typeof Reading>;

const Saved = s.object({ readings: s.list(Reading), tooLong: s.list(s.string), notRun: s.list(s.string) });
type Saved = s.Infer<typeof Saved>;

/** An earlier release saved plain text, which does not say what files it came from. */
function parseSaved(text: string): Saved {
  if (text.startsWith("{")) return s.parse(Saved, JSON.parse(text), "the handover");
  const reading = { call: "Before the question", result: text, files: {}, isFileText: false };
  return s.parse(Saved, { readings: text === "" ? [] : [reading] }, "the handover");
}

function section(title: string, readings: Reading[]): string | undefined {
  if (readings.length === 0) return undefined;
  return joined("\n", `# ${title}`, ...readings.map(({ call, result }) => `## ${call}\n${result}`));
}

export class Handover {
  /** The latest result of each call, oldest first. */
  private readonly readings = new Map<string, Reading>();
  /** The calls that came after the question, in the same reply. */
  private readonly notRun: string[] = [];
  private isSaved = false;

  constructor(
    private readonly records: LeasedUnit,
    private readonly attempt: number,
    private readonly workspace: Workspace,
  ) {}

  /** What the attempt before this one had read and changed, if a question paused that attempt. */
  async takeOver(workspace: Workspace): Promise<string | undefined> {
    const text = readIfThere(this.records.readingPath(this.attempt - 1));
    if (text === undefined) return undefined;
    const { readings, tooLong, notRun } = parseSaved(text);
    // The unit may have changed a file after reading it, and the base has been merged in since.
    const kept = readings.filter(({ files }) => areUnchanged(workspace.dir, files));
    const outdated = readings.filter((reading) => !kept.includes(reading)).map(({ call }) => call);
    // This attempt may ask a question too, and must then pass the earlier reading on.
    for (const reading of kept) this.readings.set(reading.call, reading);
    const changed = await changedSoFar(workspace);
    return joined(
      "\n\n",
      changed.length > 0 && `Before it asked, the last attempt had changed these files: ${listed(changed, 50)}`,
      notRun.length > 0 &&
        `These calls came after the question, and did not run. Make any that you still need: ${listed(notRun)}`,
      outdated.length > 0 && `Not repeated, since the files have changed: ${listed(outdated, 40)}`,
      tooLong.length > 0 && `Too long to repeat: ${listed(tooLong, 40)}`,
      section(
        "What it had read, so that you need not again",
        kept.filter(({ isFileText }) => isFileText),
      ),
      section(
        "What it had seen. This may be out of date, so read a file before you overwrite it",
        kept.filter(({ isFileText }) => !isFileText),
      ),
    );
  }

  /** `args` are all the call's arguments, so that each page of a file is kept. `target` is its path or command. */
  keep(tool: string, args: string, target: string, result: string): void {
    if (!READING_TOOLS.includes(tool)) return;
    const call = `${tool} ${clip(args, LONGEST.call)}`;
    const files = contentsNamed(this.workspace.dir, target, tool === "read" ? "" : result);
    const isFileText = tool === "read" && Object.hasOwn(files, target);
    // Deleting first moves a repeated call to the end.
    this.readings.delete(call);
    this.readings.set(call, { call, result: clip(result, LONGEST.result), files, isFileText });
  }

  /** A call was not run because the attempt has ended. If a question ended it, the next attempt is told. */
  keepNotRun(tool: string, args: string): void {
    if (!this.isSaved) return;
    this.notRun.push(`${tool} ${clip(args, LONGEST.callNotRun)}`);
    this.save();
  }

  /** Saves the latest results that fit. Of the earlier ones, only the calls are named. */
  save(): void {
    const saved: Saved = { readings: [], tooLong: [], notRun: this.notRun };
    let room = LONGEST.handover;
    for (const reading of [...this.readings.values()].reverse()) {
      room -= reading.result.length;
      if (room >= 0) saved.readings.unshift(reading);
      else saved.tooLong.unshift(reading.call);
    }
    writeDurably(this.records.readingPath(this.attempt), JSON.stringify(saved), "emptied");
    this.isSaved = true;
  }
}
