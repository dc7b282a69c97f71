import type { Belief, WindowSource } from "../shapes/beliefs.ts";

interface Window extends Belief<number> {
  source: WindowSource;
}

/** The window lies below a refused size. Taking it this close finds it from above, and leaves little room unused. */
const BELOW_REFUSED = 0.8;

/** What is believed of a model's window. The smallest figure wins; pi's fallback counts only where nothing is stated. */
export class WindowBelief {
  /** The largest prompt that was answered whole. */
  largestAnswered = 0;
  /** The same, as far as the server's own count vouches for it. */
  private largestCounted = 0;
  private readonly figures = new Map<WindowSource, Window>();
  private inferred: (Window & { droppedAt: number }) | undefined;

  constructor(source: "option" | "model" | "fallback", value: number, evidence: string) {
    this.figures.set(source, { source, value, evidence, basis: source === "fallback" ? "default" : "stated" });
  }

  get working(): Window {
    const least = [...this.figures.values()].reduce((least, figure) => (figure.value <= least.value ? figure : least));
    if (!this.inferred) return least;
    const { droppedAt, ...inferred } = this.inferred;
    const value = inferred.source === "truncation" ? inferred.value : Math.max(inferred.value, this.largestAnswered);
    return value < least.value ? { ...inferred, value } : least;
  }

  /** The window as someone has really stated it. An inference steers cuts, but never fails a run. */
  get stated(): number {
    const stated = [...this.figures.values()].filter(({ basis }) => basis === "stated");
    return Math.min(...stated.map(({ value }) => value));
  }

  /** What the server itself names, when asked. */
  get served(): number | undefined {
    return this.figures.get("server")?.value;
  }

  /** Whether the server has answered a prompt that a window of this size could not hold. */
  contradicts(tokens: number): boolean {
    return tokens < Math.max(this.largestCounted, this.largestAnswered / 2);
  }

  state(source: "server" | "refusal", value: number, evidence: string): void {
    if (source === "server" && value !== this.served) {
      // The server is new or was restarted, so what it refused before no longer holds.
      if (this.served !== undefined) this.figures.delete("refusal");
      this.inferred = undefined;
    }
    this.figures.delete("fallback");
    this.figures.set(source, { source, value, evidence, basis: "stated" });
    this.capAnswered(value);
  }

  /** A request of `refused` tokens was too large, by a refusal that named no figure. */
  inferBelow(refused: number, atLeast: number, evidence: string): void {
    if (refused <= this.largestAnswered) return;
    const value = Math.floor(Math.max(refused * BELOW_REFUSED, atLeast));
    this.inferred = { source: "refusal", basis: "inferred", value, evidence, droppedAt: refused };
  }

  inferTruncation(value: number, evidence: string): void {
    const droppedAt = value / BELOW_REFUSED;
    this.inferred = { source: "truncation", basis: "inferred", value: Math.floor(value), evidence, droppedAt };
    this.capAnswered(value);
  }

  /** Lets the history grow until the server objects again. Not for truncation, where it never would. */
  retest(): void {
    if (this.inferred?.source === "refusal") this.inferred = undefined;
  }

  /** False where the window in use was not inferred. */
  dropInferred(): boolean {
    const { value } = this.working;
    this.inferred = undefined;
    return this.working.value > value;
  }

  /** `isCounted` says that the size is the server's own figure, and a credible one. */
  answered(tokens: number, isCounted: boolean): void {
    this.largestAnswered = Math.max(this.largestAnswered, tokens);
    if (!isCounted) return;
    this.largestCounted = Math.max(this.largestCounted, tokens);
    if (this.inferred && tokens >= this.inferred.droppedAt) this.inferred = undefined;
    const refusal = this.figures.get("refusal");
    if (refusal && tokens > refusal.value) {
      const evidence = `a prompt of ${tokens} tokens was answered, despite a refusal that named ${refusal.value}`;
      this.figures.set("refusal", { ...refusal, basis: "inferred", value: tokens, evidence });
    }
  }

  capAnswered(window: number): void {
    this.largestAnswered = Math.min(this.largestAnswered, window);
    this.largestCounted = Math.min(this.largestCounted, window);
  }
}
