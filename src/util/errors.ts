/** The command line or an input is wrong, so no run starts. The message is all that the user sees. */
export class UsageError extends Error {}

/** The model's provider has no key, so nothing was sent. */
export class MissingKeyError extends Error {}

export const messageOf = (error: unknown): string => (error instanceof Error ? error.message : String(error));

/** Thrown by code that is wrong. fetch's network errors are TypeErrors too, but have a cause. */
export const isBug = (error: unknown): boolean =>
  (error instanceof TypeError || error instanceof RangeError || error instanceof ReferenceError) && !error.cause;
