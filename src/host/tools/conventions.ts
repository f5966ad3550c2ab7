import { joined, listed } from "../../protocol/text.ts";
import { namesIn } from "../../system/files.ts";
import { describeCommands, describeGrant } from "../prompt.ts";
import { NoArguments } from "./suites.ts";
import { tool } from "./tool.ts";

const GUIDES = /^(readme|contributing|style|\.editorconfig)/i;

export const readConventions = tool(
  "read_conventions",
  "Show the project's layout, its test and check commands, and its commit style.",
  NoArguments,
  async ({ config, workspace, workshop }) => {
    const names = namesIn(workspace.dir)
      .filter((name) => name !== ".git")
      .sort();
    const guides = names.filter((name) => GUIDES.test(name));
    const subjects = await workspace.git.run(["log", "-5", "--no-merges", "--format=- %s"]);
    return joined(
      "\n\n",
      `# Top level\n${listed(names, 60)}`,
      describeCommands(config, workshop.verifier),
      `# Paths\n${describeGrant(workspace.grant)}`,
      guides.length > 0 && `# Worth reading\n${listed(guides)}`,
      `# Recent commits\n${subjects}`,
    );
  },
);
