/** What the patched providers tell the guard. Outside a guarded request these do nothing. */
import { currentWire } from "../../model/wire.ts";

const incompleteArguments = new WeakSet<object>();

/** A built-in provider has started, so a whole reply will come with a finish reason. */
export function expectFinish(): void {
  const wire = currentWire();
  if (wire) wire.expectsFinish = true;
}

export function noteFinish<Reason extends string>(reason: Reason): Reason {
  currentWire()?.finish(reason);
  return reason;
}

export function noteError(error: unknown): void {
  const wire = currentWire();
  if (wire) wire.thrown ??= error;
}

/** Marks what pi's forgiving parser guessed from JSON that does not parse. */
export function markIncomplete(guess: unknown): object {
  const args = typeof guess === "object" && guess !== null ? guess : {};
  incompleteArguments.add(args);
  return args;
}

export const isIncomplete = (args: unknown): boolean => incompleteArguments.has(args as object);

/** Parsing all of a call's arguments again for each delta is quadratic, so it waits until someone looks. */
export function parseLater(call: object, json: string, parse: (json: string) => unknown): void {
  const settle = (value: unknown): unknown => {
    Object.defineProperty(call, "arguments", { value, writable: true });
    return value;
  };
  Object.defineProperty(call, "arguments", { get: () => settle(parse(json)), set: settle });
}
