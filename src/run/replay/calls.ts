/** Decides which of a replay's calls run and with what, and holds their results against the recorded ones. */
import { basename } from "node:path";
import { partsOf } from "../../context/parts.ts";
import { writeScratchFile } from "../../keys/files.ts";
import { scratchPath } from "../../output/scratch.ts";
import { contentText } from "../../shapes/content.ts";
import type { ReplayEvent } from "../../shapes/events.ts";
import { NO_RESULT } from "../../shapes/saved.ts";
import type { AgentEvent, SessionEntry, ToolCall, ToolResultMessage } from "../../shapes/types.ts";
import { NOT_RUN } from "../../tools/guarded-calls.ts";
import { oneLine } from "../../util/text.ts";
import { mapStrings, type Paths } from "./paths.ts";
import { editsIn, type RecordedCall } from "./recording.ts";

type Result = Pick<ToolResultMessage, "content" | "isError" | "details">;

interface PlayedCall extends RecordedCall {
  /** In this run's reply, where its id may yet be mended. */
  now: ToolCall;
  /** Why it is not run, and the result that stands in. */
  withheld?: { why: string; result: Result };
}

/** The first four are on offer by default. */
export const BUILTIN_TOOLS = ["read", "bash", "edit", "write", "grep", "find", "ls"];

/** Each run has a scratch folder of its own, and pi gives each long output a new name. */
const FILE_OF_RUN = /(?<![\w./-])(?:\/[\w.-]+)*\/pi-(?:\w{6}\/(?:[a-z-]+-)?\d[\d-]*\.\w+|[a-z]+-[\da-f]{16}\.log)/g;
const PROCESS_OF_RUN = /(?<=, as process |kill -- -)\d+/g;
const PROCESS_IN_COMMAND = /\b\d+\b(?<=\b(?:kill|wait|ps|pid|proc)\b[^\n;&|]{0,40})/g;
const QUOTED = 60;

const WHY_NOT = {
  no: "it did not run in the recorded run",
  partly: "the recorded run was stopped before it ended, so whatever it had changed by then is missing",
  replaced: "an extension's tool ran it, and this run lacks that tool",
};

const failure = (text: string): Result => ({ content: [{ type: "text", text }], isError: true, details: {} });

const comparableText = ({ content }: Result): string =>
  content
    .map((block) => (block.type === "image" ? block.data : block.text))
    .join("\n")
    .replace(FILE_OF_RUN, "FILE")
    .replace(PROCESS_OF_RUN, "ID");

/** In words, from the first line that differs. */
function differenceBetween(before: string, after: string): string {
  const [linesBefore, linesAfter] = [before.split("\n"), after.split("\n")];
  let line = 0;
  while (linesBefore[line] === linesAfter[line]) line++;
  const quote = (text: string | undefined): string => (text === undefined ? "missing" : `"${oneLine(text, QUOTED)}"`);
  return `line ${line + 1} was ${quote(linesBefore[line])} and is ${quote(linesAfter[line])}`;
}

export class ReplayedCalls {
  /** How much longer this run's results are than the recorded ones. */
  driftChars = 0;
  /** Of the turn under way. None once the live model has taken over. */
  private calls: PlayedCall[] = [];
  private turn = 0;
  /** This run's name for each file and process that the recorded run's results named. */
  private readonly renamed = new Map<string, string>();

  /** `placeholders` stand in the branch for keys. */
  constructor(
    private readonly branch: SessionEntry[],
    private readonly paths: Paths,
    private readonly placeholders: string[],
    private readonly tell: (event: ReplayEvent) => void,
  ) {}

  /** Changes the calls of this run's reply in place. */
  begin(turn: number, calls: ToolCall[], recorded: RecordedCall[], offered: string[]): void {
    this.turn = turn;
    this.calls = recorded.map((call, at) => {
      const played: PlayedCall = { ...call, now: calls[at] as ToolCall };
      const json = JSON.stringify(call.arguments ?? call.call.arguments) ?? "";
      const placeholder = this.placeholders.find((text) => json.includes(text));
      const lacksKey = `it holds a key that this run lacks or may not send, ${placeholder}`;
      played.now.arguments = this.inThisRun(played.now.arguments);
      if (call.ran === "no" || call.ran === "partly") this.withhold(played, WHY_NOT[call.ran]);
      else if (![...offered, ...BUILTIN_TOOLS].includes(played.now.name)) this.withhold(played, WHY_NOT.replaced);
      else if (placeholder) this.withhold(played, lacksKey, failure(`${NOT_RUN}: ${lacksKey}`));
      return played;
    });
  }

  /** The live model's calls are moved too: it may remember the recorded folder from its thinking, which stays as it was. */
  admit(id: string, args: unknown, isBuiltin: boolean): unknown {
    const call = this.find(id);
    if (isBuiltin && call?.ran === "replaced") this.withhold(call, WHY_NOT.replaced);
    if (call?.withheld) throw new Error(`${NOT_RUN}: ${call.withheld.why}`);
    if (isBuiltin) return args;
    const meant = call?.arguments ? this.inThisRun(call.arguments) : args;
    const danger = this.paths.dangerIn(meant);
    if (danger) throw new Error(`${NOT_RUN}: ${danger}`);
    return this.paths.moved(meant);
  }

  observe(event: AgentEvent): void {
    if (event.type === "tool_execution_end") {
      const { isError, ...result } = this.find(event.toolCallId)?.withheld?.result ?? {};
      if (isError !== undefined) Object.assign(event, { isError, result: Object.assign(event.result, result) });
    }
    if (event.type !== "message_start" || event.message.role !== "toolResult") return;
    const { toolCallId, toolName } = event.message;
    const about = { type: "replay", turn: this.turn, toolCallId, toolName } as const;
    const call = this.find(toolCallId);
    if (call?.withheld) {
      Object.assign(event.message, call.withheld.result);
      const message = `the call to ${toolName} in turn ${this.turn} is not run: ${call.withheld.why}`;
      this.tell({ ...about, kind: "not_run", message });
    } else if (call?.result) {
      const difference = this.compare(this.paths.moved(call.result), event.message);
      const message = `the result of ${toolName} in turn ${this.turn} is not the recorded one: ${difference}`;
      if (difference) this.tell({ ...about, kind: "result_differs", message });
    }
    this.calls = this.calls.filter((other) => other !== call);
  }

  /** Where a server gave two calls one id, neither runs unless both did. */
  private find(id: string): PlayedCall | undefined {
    const calls = this.calls.filter(({ now }) => now.id === id);
    return calls.find(({ withheld }) => withheld) ?? calls[0];
  }

  private withhold(call: PlayedCall, why: string, instead?: Result): void {
    const { content, isError, details } = instead ?? this.paths.moved(call.result) ?? failure(NO_RESULT);
    call.withheld = { why, result: { content, isError: Boolean(isError), details } };
  }

  private compare(recorded: Result, now: Result): string | undefined {
    for (const pattern of [FILE_OF_RUN, PROCESS_OF_RUN]) {
      const [then = [], names = []] = [recorded, now].map(({ content }) => contentText(content).match(pattern) ?? []);
      // A command that has ended in time now leaves no process, and its recorded id may be anyone's.
      const lacking = pattern === PROCESS_OF_RUN ? "999999999" : undefined;
      for (const [at, name] of then.entries()) this.renamed.set(name, names[at] ?? lacking ?? name);
    }
    const [before, after] = [comparableText(recorded), comparableText(now)];
    this.driftChars += after.length - before.length;
    if (Boolean(recorded.isError) !== Boolean(now.isError)) return now.isError ? "it now fails" : "it no longer fails";
    return before === after ? undefined : differenceBetween(before, after);
  }

  private inThisRun<Args>(args: Args): Args {
    return mapStrings(this.paths.moved(args), (text) =>
      text
        .replace(FILE_OF_RUN, (path) => this.renamed.get(path) ?? this.elidedFile(path) ?? path)
        .replace(PROCESS_IN_COMMAND, (id) => this.renamed.get(id) ?? id),
    );
  }

  /** Writes again what a cut of the recorded run had put in a file. This run may not have made that cut. */
  private elidedFile(path: string): string | undefined {
    for (const { id, parts } of this.branch.flatMap(editsIn)) {
      const saved = parts.find((part) => part.path === path);
      const source = saved && this.branch.find((entry) => entry.id === id);
      const part = saved && source?.type === "message" && partsOf(this.paths.moved(source.message))[saved.index];
      const file = part && scratchPath(`recorded-${basename(path)}`);
      if (!part || !file) continue;
      writeScratchFile(file, Buffer.from(part.text, part.kind === "images" ? "base64" : "utf8"));
      return file;
    }
    return undefined;
  }
}
