/** A history mostly grows at its end, so work on it is kept for the part that has not changed. */

export function sharedLength<T>(a: T[], b: T[]): number {
  const most = Math.min(a.length, b.length);
  let same = 0;
  while (same < most && a[same] === b[same]) same++;
  return same;
}

export class PrefixMemo<In, Out> {
  private inputs: In[] = [];
  private outputs: Out[] = [];

  /** Equals `inputs.map(convert)`, as long as `forget` is called whenever `convert` changes. */
  map(inputs: In[], convert: (input: In, index: number) => Out): Out[] {
    const outputs = this.outputs.slice(0, sharedLength(inputs, this.inputs));
    while (outputs.length < inputs.length) outputs.push(convert(inputs[outputs.length] as In, outputs.length));
    [this.inputs, this.outputs] = [inputs, outputs];
    return outputs;
  }

  forget(): void {
    this.inputs = [];
  }
}
