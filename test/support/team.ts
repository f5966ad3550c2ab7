// A repository with a bare remote beside it, and other clones of that remote.
import { onTestFinished } from "bun:test";
import { chmodSync, renameSync, rmSync } from "node:fs";
import { join } from "node:path";
import { installed, ownFile, World } from "./world.ts";

/** A clone with a home of its own. Its committed settings name the first world's model. */
export function cloneOf(url: string, ...flags: string[]) {
  const clone = new World();
  onTestFinished(() => clone.dispose());
  clone.git("clone", "--quiet", ...flags, url, ".");
  return clone;
}

export async function published(settings: (world: World) => object = () => ({}), files?: Record<string, unknown>) {
  const world = await installed(files);
  const path = join(world.root, "origin.git");
  world.scripts["*"] = ownFile;
  world.configure({ remote: "origin", ...settings(world) });
  world.git("init", "--quiet", "--bare", "--initial-branch=main", path);
  world.git("remote", "add", "origin", path);
  world.git("push", "--quiet", "--set-upstream", "origin", "main");
  const git = (...args: string[]) => world.git("-C", path, ...args);
  git("config", "receive.denyNonFastForwards", "true");
  const origin = {
    path,
    git,
    clone: (...flags: string[]) => cloneOf(`file://${path}`, ...flags),
    landed: () =>
      git("log", "--first-parent", "--reverse", "--format=%(trailers:key=Regulator-Unit,valueonly)", "main")
        .split("\n")
        .filter(Boolean),
    /** The text of every object that was ever pushed. */
    everything: () => git("cat-file", "--batch-all-objects", "--batch"),
    hook(name: string, script: string) {
      world.put({ [`hooks/${name}`]: `#!/bin/sh\n${script}\n` }, path);
      chmodSync(join(path, "hooks", name), 0o755);
    },
    unhook: (name: string) => rmSync(join(path, "hooks", name)),
    goAway: () => renameSync(path, `${path}.away`),
    comeBack: () => renameSync(`${path}.away`, path),
    /** A colleague's commit. */
    push(files: Record<string, unknown>, branch = "main") {
      const colleague = origin.clone("--branch", branch);
      colleague.commit(files);
      colleague.git("push", "--quiet");
      return colleague.head();
    },
  };
  return { world, origin };
}
