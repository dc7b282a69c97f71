/** Tells arguments that pi's forgiving parser guessed from those that the model really sent. */
const guessed = new WeakSet<object>();

export function markIncomplete(guess: unknown): object {
  const args = typeof guess === "object" && guess !== null ? guess : {};
  guessed.add(args);
  return args;
}

export const isIncomplete = (args: unknown): boolean => guessed.has(args as object);
