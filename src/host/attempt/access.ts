// What a host's file tools and shell may reach.

import { dirname, join, relative } from "node:path";
import type { Settings } from "../../definition/settings.ts";
import { enforce } from "../../gates/decision.ts";
import { checkGranted } from "../../gates/paths.ts";
import { realTarget, statOf } from "../../system/files.ts";
import type { Command, CommandResult, Runner } from "../../system/runner.ts";
import type { TempFolder } from "../../system/sandbox/temp.ts";
import { seedBuilds } from "../../worktree/setup.ts";
import type { Workspace } from "../../worktree/workspace.ts";
import type { Meter } from "./meter.ts";

/** The two assertions throw because they are called from inside Pi's file tools, which have no other way to stop. */
export class Access {
  private writtenPaths: string[] = [];
  private buildsSeeded?: Promise<void>;
  private tempFolder?: Promise<TempFolder>;

  constructor(
    private readonly settings: Settings,
    private readonly workspace: Workspace,
    private readonly runner: Runner,
    private readonly meter: Meter,
    private readonly signal: AbortSignal,
  ) {}

  assertWritable(path: string): void {
    const { dir, grant } = this.workspace;
    const { gates } = this.settings;
    const target = realTarget(path);
    const relativePath = relative(dir, target);
    enforce(gates.unprotected(relativePath, grant));
    // An eval can switch off the gate in the table. A write outside the worktree is refused even then.
    const isOutside = relativePath.split("/")[0] === "..";
    enforce(isOutside ? checkGranted(target, grant) : gates.granted(relativePath, grant));
    const nested = this.nestedRepositoryOf(relativePath);
    if (nested !== undefined) {
      throw new Error(
        `${nested} is a repository of its own, and changes in it cannot land. Leave it, or call ask_human.`,
      );
    }
    this.writtenPaths.push(relativePath);
  }

  private nestedRepositoryOf(relativePath: string): string | undefined {
    for (let folder = dirname(relativePath); folder !== "."; folder = dirname(folder)) {
      if (statOf(join(this.workspace.dir, folder, ".git"))) return folder;
    }
    return undefined;
  }

  /** The paths that `assertWritable` has allowed since this was last called. */
  takeWrittenPaths(): string[] {
    const paths = this.writtenPaths;
    this.writtenPaths = [];
    return paths;
  }

  assertReadable(path: string): void {
    if (this.runner.canRead(realTarget(path), this.workspace)) return;
    throw new Error(
      `${path} is closed to units, which see only their worktree, toolchains and package caches. Work in the worktree.`,
    );
  }

  /** Runs a command in the worktree, confined. The end of the attempt stops it. */
  async run(command: Omit<Command, "checkout">): Promise<CommandResult> {
    if (!command.readOnly) await this.seedBuildsOnce();
    const signal = command.signal ? AbortSignal.any([command.signal, this.signal]) : this.signal;
    const readOnly = command.readOnly || this.isUnitReadOnly();
    // A model saves a file in /tmp with one command, and looks for it there with the next.
    if (!command.readOnly) this.tempFolder ??= this.runner.makeTempFolder();
    const tempFolder = command.readOnly ? undefined : (await this.tempFolder)?.path;
    return this.runner.run({ ...command, checkout: this.workspace, signal, readOnly, tempFolder });
  }

  /** Call it once no command is running. */
  async removeTempFolder(): Promise<void> {
    const folder = await this.tempFolder?.catch(() => undefined);
    await folder?.remove();
  }

  /** Build folders are large, so they are copied into the worktree only when its first command is about to run. */
  private async seedBuildsOnce(): Promise<void> {
    if (this.workspace.grant.readOnly) return;
    this.buildsSeeded ??= this.meter.offTheClock(() => seedBuilds(this.workspace));
    await this.buildsSeeded;
  }

  /** The gate is asked too, because an eval can switch it off. */
  private isUnitReadOnly(): boolean {
    const { grant } = this.workspace;
    return grant.readOnly && !this.settings.gates.granted(".", grant).allowed;
  }
}
