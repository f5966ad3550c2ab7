export const EXIT = { done: 0, failed: 1, badInput: 2, waiting: 3 } as const;
export type ExitCode = (typeof EXIT)[keyof typeof EXIT];

/** An error that is no bug of ours: it names its cause and what to do next. */
export class Problem extends Error {
  constructor(
    message: string,
    readonly remedy: string,
    readonly exitCode: ExitCode = EXIT.failed,
  ) {
    super(message);
  }
}

/** A problem that is listed, and not thrown. */
export type Fault = Pick<Problem, "message" | "remedy">;

/** Thrown to unwind whatever was running when its signal aborted. */
export class Interrupted extends Error {}

export const badInput = (message: string, remedy: string): Problem => new Problem(message, remedy, EXIT.badInput);

export const messageOf = (error: unknown): string => (error instanceof Error ? error.message : String(error));

/** The message, with the remedy if there is one. */
export const explanationOf = (error: unknown): string =>
  error instanceof Problem ? `${error.message}\n${error.remedy}` : messageOf(error);

/** The `errno` name of a failed system call, such as `ENOENT`. */
export const codeOf = (error: unknown): string | undefined =>
  error instanceof Error && "code" in error ? String(error.code) : undefined;
