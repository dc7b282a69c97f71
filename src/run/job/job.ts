/** What a run gains from the options for jobs: conditions on finishing, a file for the answer, restarts, progress. */
import { setImmediate as nextTurnOfLoop } from "node:timers/promises";
import type { Note, Prompt } from "../../config/command-line.ts";
import { jsonLine } from "../../keys/json-line.ts";
import { redact } from "../../keys/secrets.ts";
import { Progress } from "../../output/progress.ts";
import { say, warn } from "../../output/streams.ts";
import type { AgentSettledEvent } from "../../shapes/events.ts";
import type { SessionEntry } from "../../shapes/types.ts";
import { messageOf, UsageError } from "../../util/errors.ts";
import { lastChars } from "../../util/text.ts";
import type { Conversation } from "../conversation.ts";
import type { Ending } from "../ending.ts";
import type { RunState } from "../state.ts";
import { AnswerFile } from "./answer-file.ts";
import { type Condition, type ConditionResult, finishCheck } from "./finish-check.ts";
import { jsonIn } from "./json-answer.ts";
import { Ledger } from "./ledger.ts";

type Unmet = ConditionResult & Pick<Condition, "advice">;

const NOTE_TYPE = "finish_condition";
/** Of the output in a cause, which is one line of stderr. */
const LONGEST_QUOTE = 700;

const isNote = (entry: SessionEntry): boolean => entry.type === "custom_message" && entry.customType === NOTE_TYPE;

const noteAbout = (unmet: Unmet[]): string =>
  unmet
    .map(({ problem, output, advice }) => `You are not done: ${problem}.\n${output || "(no output)"}\n${advice}`)
    .join("\n\n");

function outOfTries(unmet: Unmet[], tries: number): Ending {
  const problems = unmet.map(({ problem, output }) => problem + (output && `: ${lastChars(output, LONGEST_QUOTE)}`));
  const cause = `the model was sent back ${tries} ${tries === 1 ? "time" : "times"}, and ${problems.join("; and ")}`;
  return { reason: "max_finish_tries", failure: "unmet_condition", cause };
}

export class Job {
  private readonly conditions: Condition[] = [];
  private readonly file: AnswerFile | undefined;
  private readonly ledger: Ledger | undefined;
  private readonly progress: Progress | undefined;

  private constructor(
    private readonly conversation: Conversation,
    private readonly run: RunState,
    private readonly prompts: Prompt[],
  ) {
    const { options } = run;
    const { port } = conversation.host;
    if (options.finishCheck) this.conditions.push(finishCheck(options.finishCheck, port.config.tools));
    if (options.outputLastMessage) this.file = new AnswerFile(options.outputLastMessage);
    if (options.progress) {
      this.progress = new Progress(() => this.ledger?.totals ?? run.transcript.totals);
      run.transcript.listeners.push(this.progress.see);
    }
    if (options.restartable) this.ledger = new Ledger(conversation, run, prompts);
  }

  /** Refuses whatever is wrong with the job, before anything is sent. */
  static async open(conversation: Conversation, run: RunState, prompts: Prompt[]): Promise<Job> {
    const { flags, given } = run.commandLine;
    const { restartable, outputSchema } = run.options;
    if (restartable) {
      const conflict = (["no-session", "fork"] as const).find((name) => flags[name]);
      if (conflict) throw new UsageError(`--restartable cannot be combined with --${conflict}`);
      if (!flags["session-id"]) throw new UsageError("--restartable needs a --session-id, which names the job");
      if (prompts.length === 0) throw new UsageError("--restartable needs the job's prompt at every start");
    }
    const job = new Job(conversation, run, prompts);
    if (outputSchema) {
      const schema = (await import("./output-schema.ts")).outputSchema(outputSchema);
      job.conditions.push(schema);
      run.systemNote = schema.instruction;
    }
    if (given.has("maxFinishTries") && job.conditions.length === 0) {
      warn("--max-finish-tries has no effect without --finish-check or --output-schema");
    }
    if (job.hasCompleted) say("the job has completed already, so this is its answer again");
    else {
      job.ledger?.open();
      job.file?.setAside();
    }
    return job;
  }

  get hasCompleted(): boolean {
    return this.ledger?.answer !== undefined;
  }

  /** The fields that `agent_settled` gains. */
  get summary(): Pick<AgentSettledEvent, "jobTotals" | "answer"> {
    return this.ledger ? { jobTotals: this.ledger.totals, answer: this.ledger.answer?.trimEnd() ?? null } : {};
  }

  /** For a replay. The conditions are tested where they were, but it is the recording that sends the model back. */
  async ask(input: Prompt | Note | undefined): Promise<Ending | undefined> {
    if (input && "customType" in input && input.customType === NOTE_TYPE) await this.unmet();
    return this.conversation.ask(input);
  }

  /** Goes on from a kill, asks the prompts that are left, then sends the model back until the conditions hold. */
  async carryOut(): Promise<Ending | undefined> {
    const { conversation, ledger, prompts } = this;
    const { prompt: first = 0, wasSent = false } = (await ledger?.resume()) ?? {};
    // How often the model has been sent back, in all starts.
    let tries = ledger || this.run.replay ? conversation.host.port.history.entries().filter(isNote).length : 0;
    const resumes = (wasSent || (prompts.length === 0 && !this.run.replay)) && conversation.host.isUnfinished;
    let failure = resumes ? await conversation.ask(undefined) : undefined;
    for (
      let index = wasSent ? first + 1 : first;
      index < prompts.length && !failure && !this.run.stop.ending;
      index++
    ) {
      ledger?.advanceTo(index);
      failure = await conversation.ask(prompts[index]);
    }
    while (!failure) {
      failure = await conversation.endCommands();
      if (failure) break;
      const unmet = await this.unmet();
      if (unmet.length === 0) break;
      if (tries >= this.run.options.maxFinishTries) return outOfTries(unmet, tries);
      tries++;
      failure = await conversation.ask({ customType: NOTE_TYPE, content: noteAbout(unmet) });
    }
    return failure;
  }

  /** Saves the outcome, then the answer: if that fails, the next start has only the file to write. */
  end(ending: Ending): { ending: Ending; answer: string | undefined } {
    const { file, ledger } = this;
    const written = ending.reason === "finished" ? (ledger?.answer ?? this.finalAnswer()) : undefined;
    if (!this.hasCompleted) ledger?.close(ending, written);
    const answer = written && this.withoutKeys(written);
    try {
      if (answer !== undefined) file?.write(answer);
      else if (file) warn(`${file.path} is not written, since the run did not complete`);
    } catch (error) {
      const cause = `--output-last-message ${file?.path} cannot be written: ${messageOf(error)}`;
      return { ending: { reason: "setup_error", cause }, answer };
    }
    return { ending, answer };
  }

  private finalAnswer(): string {
    const answer = this.conversation.lastAnswer;
    const json = this.run.options.outputSchema ? jsonIn(answer) : undefined;
    return json && "text" in json ? `${json.text}\n` : answer;
  }

  /** In JSON value by value, since a key of digits may stand in a number. */
  private withoutKeys(answer: string): string {
    const hidden = redact(answer);
    const json = this.run.options.outputSchema && "error" in jsonIn(hidden) ? jsonIn(answer) : undefined;
    return json && "value" in json ? jsonLine(json.value) : hidden;
  }

  /** Tests every condition, so that one try can mend them all. Empty, too, where the run is over. */
  private async unmet(): Promise<Unmet[]> {
    const unmet: Unmet[] = [];
    for (const { name, test, advice } of this.run.stop.ending ? [] : this.conditions) {
      this.progress?.waitFor(name === "check" ? "the finish check" : "the schema");
      const finding = await test(this.conversation.lastAnswer, this.run.stop.signal);
      // A signal that came during a slow validation is heard only in the next whole turn of the event loop.
      await nextTurnOfLoop().then(nextTurnOfLoop);
      if (this.run.stop.ending) return [];
      this.run.emit({ type: "finish_condition", condition: name, passed: finding.passed, output: finding.output });
      if (!finding.passed) unmet.push({ ...finding, advice });
    }
    return unmet;
  }
}
