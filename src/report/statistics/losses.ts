/** Where a job's points went: each trial that lost one is in the first group that fits it. */
import type { Loss, Trial } from "../../shapes/report.ts";
import { groupBy, sumOf } from "../../util/groups.ts";
import { isLeftOut } from "./summary.ts";

type Group = Omit<Loss, "trials"> & { fits(trial: Trial): unknown };

const group = (kind: Loss["kind"], title: string, advice: string, fits: Group["fits"]): Group => ({
  kind,
  title,
  advice,
  fits,
});

/** What took most of a trial's time, unless the time that nothing recorded is more. */
function mostTimeOn({ seconds, timeSpent }: Trial): string | undefined {
  const [most] = Object.entries(timeSpent).sort((a, b) => b[1] - a[1]);
  return most && most[1] >= (seconds ?? 0) - sumOf(Object.values(timeSpent), Number) ? most[0] : undefined;
}

const outOfTime = (part: string | undefined, words: string, advice: string): Group =>
  group("time", `Out of time${words}`, advice, (trial) => trial.outOfTime && mostTimeOn(trial) === part);

const limit = (reason: string): Group =>
  group("limit", `Stopped by ${reason}`, `Raise --ak ${reason}.`, (trial) => trial.reason === reason);

const ended = (ending: Trial["ending"], title: string, advice: string): Group =>
  group("early", title, advice, (trial) => trial.ending === ending);

/** Where an assumed limit rose and the model was asked again, which is a repair, nothing was lost. */
const lostAReply = ({ cutOffReplies, interventions, ending }: Trial): boolean =>
  (cutOffReplies ?? 0) > (ending === "broken reply" ? 0 : (interventions.repair ?? 0));

const LOOK = "Read the trial with --turns.";

const GROUPS: Group[] = [
  group("left out", "Left out", "Fix the cause, and run them again.", isLeftOut),
  group(
    "handicap",
    "An image was withheld",
    "If the model takes images, pass --ak images=true.",
    (trial) => trial.interventions.image_withheld,
  ),
  outOfTime("waiting", ", waiting for the server", "Run fewer trials at once, with -n."),
  outOfTime("generating", ", generating", "Lower --ak thinking, or raise --agent-timeout-multiplier."),
  outOfTime("requests", ", in requests", "Lower -n, or raise --agent-timeout-multiplier."),
  outOfTime("tools", ", in tools", "Lower --ak bash_timeout, or raise --agent-timeout-multiplier."),
  outOfTime(undefined, "", "Raise --agent-timeout-multiplier."),
  ...["max_turns", "max_repeats", "max_budget_usd", "max_total_tokens", "max_finish_tries"].map(limit),
  group(
    "limit",
    "Stopped by another limit",
    "Raise --ak max_turns, or the extension's limit.",
    ({ ending }) => ending === "limit",
  ),
  ended("orphaned compaction", "pi exited during a compaction", "Run it with -a pi_headless_harbor:PiHeadless."),
  ended("overflow", "The context overflowed", "State the server's window with --ak context_window."),
  group("handicap", "A reply was cut off", "Raise --ak max_tokens.", lostAReply),
  ended("broken reply", "The last reply was broken", "Raise --ak max_nudges."),
  ended("cut off", "The agent was killed", "Look at its last command with --turns, or raise --override-memory-mb."),
  group(
    "early",
    "Ended by an error that counts",
    LOOK,
    ({ ending, exception }) => exception || !["finished", "unknown", "no log"].includes(ending),
  ),
  group(
    "cut",
    "Signs of damage by a cut",
    "Test it by a replay, or raise --ak compact_at_tokens.",
    (trial) => trial.signs?.length,
  ),
  group(
    "near miss",
    "All tests but one passed",
    "Compare its assertion with the last turns, with --turns.",
    ({ tests }) => tests?.failed === 1 && tests.passed,
  ),
  group("other", "No cause stands out", LOOK, () => true),
];

/** Little can be done about these, so they come last whatever their size. */
const LAST: Loss["kind"][] = ["other", "left out"];

export const lossOf = (trial: Trial): string | null =>
  trial.passed === false || isLeftOut(trial) ? (GROUPS.find(({ fits }) => fits(trial))?.title ?? null) : null;

/** The largest first. */
export function lossesOf(trials: Trial[]): Loss[] {
  const members = groupBy(trials, (trial) => trial.loss);
  return GROUPS.map(({ kind, title, advice }) => ({ kind, title, advice, trials: members.get(title)?.length ?? 0 }))
    .filter((loss) => loss.trials > 0)
    .sort((a, b) => LAST.indexOf(a.kind) - LAST.indexOf(b.kind) || b.trials - a.trials);
}
