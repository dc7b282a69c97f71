/** Tells arguments that pi's forgiving parser guessed from those that the model really sent. */
const guessed = new WeakSet<object>();

export function markIncomplete(guess: unknown): object {
  const args = typeof guess === "object" && guess !== null ? guess : {};
  guessed.add(args);
  return args;
}

/** How we and pi 1.x refuse such a call. In a session, nothing else tells it from a whole one. */
export const SAYS_INCOMPLETE =
  /^This call was not run: its arguments|^Tool call ".*" was not executed: the response hit/;

export const isIncomplete = (args: unknown): boolean => guessed.has(args as object);
