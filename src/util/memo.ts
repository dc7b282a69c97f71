import { sharedLength } from "./prefix.ts";

/** Keeps a value the same object for as long as its inputs are, since the estimator and the byte cache go by identity. */
export class Memo<Value> {
  private readonly latest = new WeakMap<object, { inputs: unknown[]; value: Value }>();

  /** Each `owner` has a value of its own. */
  of(inputs: unknown[], make: () => Value, owner: object = this): Value {
    const known = this.latest.get(owner);
    if (known?.inputs.length === inputs.length && sharedLength(known.inputs, inputs) === inputs.length)
      return known.value;
    const value = make();
    this.latest.set(owner, { inputs, value });
    return value;
  }
}
