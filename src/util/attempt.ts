/** Undefined if `work` throws, for where the reason makes no difference. */
export function attempt<Value>(work: () => Value): Value | undefined {
  try {
    return work();
  } catch {
    return undefined;
  }
}
