// Counts how often a unit rewrites one file, to tell when it is going in circles.
import type { Churn } from "../protocol/execution.ts";

type FileHistory = Churn["files"][string];

const CONTENTS_REMEMBERED = 16;

/** A rewrite counts when it follows a failed test run or restores earlier content. Ordinary successive edits do not. */
export function withContent(history: FileHistory | undefined, content: string): FileHistory {
  if (!history) return { contents: [content], rewrites: 0, failedSince: false };
  if (history.contents.at(-1) === content) return history;
  const isRewrite = history.failedSince || history.contents.includes(content);
  return {
    contents: [...history.contents, content].slice(-CONTENTS_REMEMBERED),
    rewrites: history.rewrites + (isRewrite ? 1 : 0),
    failedSince: false,
  };
}

export const hasRewrites = ({ files }: Churn): boolean => Object.values(files).some(({ rewrites }) => rewrites > 0);
