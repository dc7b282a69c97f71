/** Tells a refusal that the request causes from failures that would have met any request. */

const MOST_CHANCE = 1e-6;

/** Counts the refusals of one request, and what became of the controls between them: requests that should be answered. */
export class Evidence {
  controls = 0;
  answers = 0;

  constructor(public refusals: number) {}

  addControl(wasAnswered: boolean): void {
    this.controls++;
    if (wasAnswered) this.answers++;
  }

  /**
   * Fisher's exact test. A server that fails whatever it is sent, at any rate, spreads its answers over all requests
   * alike. This is how likely it then is that every one of them fell to a control.
   */
  get chance(): number {
    let chance = 1;
    for (let n = 0; n < this.answers; n++) chance *= (this.controls - n) / (this.controls + this.refusals - n);
    return chance;
  }

  get rulesOutChance(): boolean {
    return this.chance <= MOST_CHANCE;
  }
}
