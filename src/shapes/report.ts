/** What a report holds. `--mode json` prints it, and the table and the page are drawn from it alone. */
import type { TokenTotals } from "./events.ts";
import type { Blame } from "./failures.ts";

export type Ending =
  | "finished"
  | "limit"
  | "broken reply"
  | "unmet condition"
  | "overflow"
  | "orphaned compaction"
  | "provider error"
  | "cut off"
  | "runner error"
  | "other failure"
  | "no log"
  /** A trajectory does not say how its run ended. */
  | "unknown";

/** Seconds, or shares of the whole. `requests` is waiting and generating together, where a log does not split them. */
export type TimeSpent = Partial<Record<"waiting" | "generating" | "requests" | "tools", number>>;

export interface TrialEnding {
  ending: Ending;
  cause: string;
}

export interface Mark {
  kind: "prune" | "compaction" | "error";
  /** How many turns came before it. */
  afterTurn: number;
  text: string;
}

/** A call that suggests that the model missed what a cut had removed. */
export interface Sign {
  kind: "opened marker" | "read again" | "ran again" | "edit failed";
  turn: number;
  /** Its place among the turn's calls. */
  call: number;
  /** The turn that the cut took from; null where that is not in the log. */
  removedTurn: number | null;
}

export interface Skipped {
  /** Lines that are neither JSON records nor notices of pi-headless's. */
  textLines: number;
  brokenLines: number;
  oversizedLines: number;
  tornLastLines: number;
}

/** A group of trials that lost a point for a like reason. */
export interface Loss {
  kind: "time" | "limit" | "early" | "handicap" | "cut" | "near miss" | "other" | "left out";
  title: string;
  /** What to try next. */
  advice: string;
  trials: number;
}

/** A count is null where a trajectory does not give it. */
export interface Trial extends TrialEnding {
  name: string;
  task: string | null;
  path: string;
  /** The transcripts, sessions or trajectories that were read. */
  logs: string[];
  reward: number | null;
  /** null where nothing graded the trial. */
  passed: boolean | null;
  /** False where the trial is left out of its job's figures: by Harbor's `reward_valid`, or else by `blame`. */
  counts: boolean;
  blame: Blame | null;
  /** The type of the exception that Harbor recorded. */
  exception: string | null;
  /** As `agent_settled` gave them; null where the log has no such event of pi-headless's. */
  reason: string | null;
  failure: string | null;
  engine: string | null;
  seconds: number | null;
  /** True where the log does not say when its last reply ended. */
  secondsAtLeast: boolean;
  /** By its own deadline or by Harbor's. */
  outOfTime: boolean;
  /** Empty where nothing recorded it. */
  timeSpent: TimeSpent;
  turns: number;
  /** Those whose reply came from a session, under --replay. */
  replayedTurns: number;
  peakContext: number;
  prunes: number | null;
  compactions: number | null;
  /** Null where there is none, but the log does not say what some cut removed. */
  signs: Sign[] | null;
  retries: number | null;
  toolCalls: number | null;
  toolErrors: number | null;
  cutOffReplies: number | null;
  /** How many `intervention` events of each kind. */
  interventions: Record<string, number>;
  tokens: TokenTotals;
  /** False where there were replies, and nothing gives their usage. */
  tokensKnown: boolean;
  /** Whether some of the tokens, and so of the cost, are the runner's estimate. */
  estimated: boolean;
  /** Null where the server reported no cached tokens, which pi logs as it does a cache that missed. */
  cacheShare: number | null;
  cost: number;
  /** Where this is false, `cost` is 0 or only a part. */
  costKnown: boolean;
  window: number | null;
  /** True where neither the user, the catalogue nor the server stated the window. */
  windowAssumed: boolean;
  ceiling: number | null;
  /** Prompt tokens of each turn; null where the server reported none. */
  context: (number | null)[];
  marks: Mark[];
  /** The verifier's counts and its first failed tests, each with the line that says what failed. */
  tests: { passed: number; failed: number } | null;
  failedTests: { name: string; message: string }[];
  /** The title of its group in the job's `losses`. */
  loss: string | null;
  /** Shell commands that look closer, and the trial's address once `view` runs. */
  commands: Record<"turns" | "replay" | "view" | "viewAddress", string | null>;
  skipped: Skipped;
  warnings: string[];
}

/** A 95% confidence interval. */
export type Interval = [low: number, high: number];

export interface JobTotals {
  tokens: number;
  trialsOfUnknownTokens: number;
  /** null unless the cost of every trial is known. */
  cost: number | null;
  /** The agents' time added up, as if no trials had run at once. */
  seconds: number;
  /** The cost of all trials, failures too, over the number of passes. */
  costPerPass: number | null;
  knownCost: number;
  trialsOfUnknownCost: number;
  /** As in a trial, and true if it is of any. */
  estimated: boolean;
  secondsAtLeast: boolean;
}

export interface Summary {
  trials: number;
  /** Those with a graded trial. */
  tasks: number;
  /** Those that have a reward and count. Every rate, mean and interval is over these. */
  graded: number;
  passed: number;
  passRate: number | null;
  leftOut: number;
  /** The pass rate had the trials that were left out all failed, and had they all passed. Null where there are none. */
  passRateBounds: [allFailed: number, allPassed: number] | null;
  /** How many of the graded trials ran out of time, and the shares of their time. */
  outOfTime: { trials: number; shares: TimeSpent };
  passRateInterval: Interval | null;
  meanReward: number | null;
  /** Empty unless a task was repeated. `tasks` counts those with at least k graded trials. */
  passAtK: { k: number; rate: number; tasks: number }[];
  /** Passes that had a cut, retry or repair on the way. */
  assistedPasses: number | null;
  /** Each failure whose cuts are known is in one of these. */
  failuresByCuts: { noCut: number; cut: number; cutWithSigns: number };
  /** Trials with a replayed turn. */
  replays: number;
  totals: JobTotals;
  endings: Partial<Record<Ending, number>>;
  /** The trials that were left out and had not passed. */
  failuresNotTheModels: number;
  /** Those failures, by what went wrong. */
  notTheModels: Partial<Record<Ending | "verifier error", number>>;
  /** The exceptions of the verifier errors, by type. */
  verifierErrors: Partial<Record<string, number>>;
}

export interface Job {
  name: string;
  path: string;
  /** Agent, version and model, as Harbor recorded them. */
  agent: string | null;
  summary: Summary;
  /** The shell command that has Harbor run the trials that were left out again. */
  rerun: string | null;
  losses: Loss[];
  trials: Trial[];
}

/** In the first job, and in the later one. */
export type InBoth<Value> = { a: Value; b: Value };

/** Its value is null where a job did not set it. */
export type Setting = { name: string } & InBoth<string | null>;

/** `a` and `b` are the jobs' names. */
export interface Difference extends InBoth<string> {
  /** How many tasks were graded in both. */
  tasks: number;
  /** b's pass rate less a's, averaged over those tasks; null, like the interval, where there are none. */
  mean: number | null;
  /** For further tasks like these. With one task, it is for that task. */
  interval: Interval | null;
  /** For these very tasks; null unless one was repeated in both jobs. */
  intervalOnTheseTasks: Interval | null;
  /** Of b, by `intervalOnTheseTasks` where there is one. */
  verdict: "better" | "worse" | "not told apart" | "not comparable";
  sentence: string;
  /** How many trials of each job do not count. */
  trialsLeftOut: InBoth<number>;
  /** Where trials ran out of time, and the two jobs spent theirs very differently. */
  timeWarning: string | null;
  /** A trial's means over the shared tasks; null where one is unknown. */
  cost: InBoth<number | null>;
  seconds: InBoth<number | null>;
  tokens: InBoth<number | null>;
  /** The tasks whose pass rate moved by a half or more, with both rates. The largest moves come first. */
  flipped: ({ task: string } & InBoth<number>)[];
  /** `notGraded` tasks are in both jobs, but one of them has no graded trial. */
  leftOut: { onlyInA: string[]; onlyInB: string[]; notGraded: string[] };
  settings: Setting[];
}

export interface Report {
  jobs: Job[];
  /** Of all the jobs together. */
  losses: Loss[];
  /** Empty unless two jobs have a task in common. A summary is null where that job did not run the task. */
  comparison: { task: string; jobs: (Summary | null)[] }[];
  /** One for each job after the first. */
  differences: Difference[];
  warnings: string[];
}
