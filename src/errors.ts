/** The command line or an input is wrong, so no run starts. The message is all that the user sees. */
export class UsageError extends Error {}

export const messageOf = (error: unknown): string => (error instanceof Error ? error.message : String(error));
