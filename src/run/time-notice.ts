/** --time-notice: tells the model its time at the start, and what is left as that runs out. */
import type { EnginePort } from "../engine/port.ts";

/** Of the deadline. */
const SHARES_LEFT = [1, 1 / 2, 1 / 4, 1 / 10];

function inWords(seconds: number): string {
  const [amount, unit] = seconds < 120 ? [seconds, "second"] : [Math.floor(seconds / 60), "minute"];
  return `${amount} ${unit}${amount === 1 ? "" : "s"}`;
}

export class TimeNotice {
  private sharesTold = 0;

  constructor(
    private readonly port: EnginePort,
    private readonly deadline: number,
  ) {}

  /** Call it before a turn's request. The note joins the newest result or prompt, which no server has cached yet. */
  async giveIfDue(left: number): Promise<void> {
    const passed = SHARES_LEFT.filter((share) => left <= share * this.deadline).length;
    if (passed <= this.sharesTold) return;
    const secondsLeft = Math.max(0, Math.floor(left));
    const time = inWords(secondsLeft);
    const content =
      this.sharesTold === 0
        ? `[You have ${time} for this task, and will then be stopped.]`
        : `[You have ${time} left for this task.]`;
    this.sharesTold = passed;
    const message = `told the model that it has ${time} left`;
    this.port.emit({ type: "intervention", kind: "time_notice", secondsLeft, message });
    await this.port.record({
      role: "custom",
      customType: "time_notice",
      content,
      display: true,
      timestamp: Date.now(),
    });
  }
}
