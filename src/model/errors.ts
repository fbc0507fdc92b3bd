/** A fault in what the user gave us. It is shown as one line, with no stack trace, and the exit status is 2. */
export class UserError extends Error {}

/** What went wrong, also for the AggregateError with no message that Node throws when every address refuses. */
export function reasonOf(error: unknown): string {
  if (error instanceof AggregateError && error.message === "") return reasonOf(error.errors[0]);
  return error instanceof Error ? error.message : String(error);
}

export const EXIT = { passed: 0, broken: 1, error: 2, unproven: 3 } as const;
