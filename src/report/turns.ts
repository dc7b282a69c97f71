/** `--turns`: one trial, turn by turn. Unlike the rest of a report, it quotes prompts, commands and output. */
import type { Sign, Trial } from "../shapes/report.ts";
import { groupBy } from "../util/groups.ts";
import { oneLine } from "../util/text.ts";
import { FINISHED } from "./read/ending.ts";
import { excerpt } from "./read/fields.ts";
import { nothingToRead } from "./read/find.ts";
import type { Source } from "./read/harbor.ts";
import { type Happening, type Removal, Story, type Turn } from "./read/story.ts";
import { readTrial } from "./read/trial.ts";
import { lossOf } from "./statistics/losses.ts";
import { NO_VALUE } from "./text/columns.ts";
import { compact, counted, decimal, duration, grouped } from "./text/format.ts";
import { readingNotes } from "./text/sentences.ts";
import { table } from "./text/terminal.ts";

/** What `--turns --mode json` prints. */
type Telling = Awaited<ReturnType<typeof tell>>;
type ToldTurn = ReturnType<typeof toldTurn>;
type ToldCall = ToldTurn["calls"][number];

const LONGEST_CALL = 60;
const LONGEST_RESULT = 70;
const INDENT = "      ";

const NOUNS: Record<Removal["kind"], string> = {
  calls: "the call and result",
  results: "the result",
  arguments: "an argument",
  thinking: "the thinking",
  images: "an image",
  texts: "the text",
};

const SIGN_WORDS: Record<Sign["kind"], string> = {
  "opened marker": "opened the file of the marker for",
  "read again": "read again what was cut from",
  "ran again": "ran again what was cut from",
  "edit failed": "failed to edit a file whose text was cut from",
};

const toldTurn = ({ tokens, words, calls, replayed, startedAt, endedAt }: Turn, at: number) => ({
  turn: at + 1,
  tokens,
  seconds: startedAt && endedAt ? Math.max(0, endedAt - startedAt) / 1000 : null,
  replayed,
  words: excerpt(words),
  calls: calls.map(({ tool, subject, offset, result }) => ({
    tool: excerpt(tool),
    subject: excerpt(offset > 1 ? `${subject}:${offset}` : subject),
    result: result ? { ...result, opening: excerpt(result.opening) } : null,
  })),
});

export async function tell(source: Source) {
  const story = new Story(true);
  const { trial, verifier, isRun } = await readTrial(source, () => {}, story);
  if (!isRun) throw nothingToRead(source.path, trial.warnings[0]);
  const happenings = story.happenings.map((happening) => ({ ...happening, text: excerpt(happening.text) }));
  return { trial: { ...trial, loss: lossOf(trial) }, ...verifier, turns: story.turns.map(toldTurn), happenings };
}

const callWords = ({ tool, subject }: ToldCall): string => oneLine(`${tool} ${subject}`, LONGEST_CALL);

const turnWords = (turn: number | null): string => (turn === null ? "an earlier message" : `turn ${turn}`);

function resultWords({ result }: ToldCall): string {
  if (!result) return "no result";
  const status = result.isError === null ? "" : result.isError ? "error, " : "ok, ";
  return oneLine(`${status}${compact(result.chars)} chars: ${result.opening}`, LONGEST_RESULT);
}

function rowsOf({ turn, tokens, seconds, replayed, words, calls }: ToldTurn): string[][] {
  const time = replayed ? "replayed" : seconds === null ? NO_VALUE : duration(seconds);
  const figures = [String(turn), tokens ? grouped(tokens) : NO_VALUE, time];
  if (calls.length === 0) return [[...figures, "(reply)", oneLine(words, LONGEST_RESULT)]];
  return calls.map((call, at) => [...(at === 0 ? figures : ["", "", ""]), callWords(call), resultWords(call)]);
}

function removalLine({ kind, turn, call, chars, path }: Removal, turns: ToldTurn[]): string {
  const told = turns[(turn ?? 0) - 1]?.calls[call ?? -1];
  const what = `${NOUNS[kind] ?? "a part"} of ${turnWords(turn)}${told ? `, ${callWords(told)}` : ""}`;
  return `${INDENT}  removed ${what}${chars > 0 ? ` (${compact(chars)} chars)` : ""}${path ? `; kept in ${path}` : ""}`;
}

function happeningLines({ kind, text, removed }: Happening, turns: ToldTurn[]): string[] {
  const unknown = removed === null ? "; this log does not say what it removed" : "";
  return [`${INDENT}${kind}: ${text}${unknown}`, ...(removed ?? []).map((removal) => removalLine(removal, turns))];
}

function turnLines({ trial, turns, happenings }: Telling): string[] {
  const rows = turns.map(rowsOf);
  const titles = ["turn", "tokens", "time", "call", "result"];
  const [heading = "", ...lines] = table([titles, ...rows.flat()], [true, true, true]);
  const after = groupBy(happenings, (happening) => happening.afterTurn);
  const signs = groupBy(trial.signs ?? [], ({ turn, call }) => `${turn} ${call}`);
  const between = (turn: number): string[] => (after.get(turn) ?? []).flatMap((each) => happeningLines(each, turns));
  const signLine = ({ kind, removedTurn }: Sign): string =>
    `${INDENT}sign: ${SIGN_WORDS[kind]} ${turnWords(removedTurn)}`;
  let next = 0;
  const body = rows.flatMap((own, at) => [
    ...own.flatMap((_row, call) => [lines[next++] as string, ...(signs.get(`${at + 1} ${call}`) ?? []).map(signLine)]),
    ...between(at + 1),
  ]);
  return [heading, ...between(0), ...body];
}

function verifierLines({ failedTests, lastLines }: Telling): string[] {
  const tests = failedTests.map(({ name, message }) => `  ${name}${message && `: ${message}`}`);
  if (tests.length > 0) return ["Failed tests:", ...tests];
  return lastLines.length > 0 ? ["The verifier's last lines:", ...lastLines.map((line) => `  ${line}`)] : [];
}

function signsLine({ signs, prunes, compactions }: Trial): string[] {
  if (prunes === 0 && compactions === 0) return ["Nothing was cut."];
  if (!signs) return [];
  if (signs.length === 0) return ["No sign that the model missed what was cut. It may still have."];
  const count = counted(signs.length, "sign");
  return [`${count} that the model missed what was cut. A replay can test whether it mattered.`];
}

export function tellingSections(telling: Telling): string[][] {
  const { trial } = telling;
  const reward = trial.reward === null ? "" : `reward ${decimal(trial.reward)}, `;
  const ending = `${trial.name}: ${reward}${trial.ending}${trial.cause === FINISHED.cause ? "" : ` (${trial.cause})`}`;
  return [[ending, ...verifierLines(telling)], turnLines(telling), [...signsLine(trial), ...readingNotes([trial])]];
}
