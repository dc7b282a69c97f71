/**
 * Scripted solutions to the tasks. They keep no state and act only on the newest tool result, so that trials
 * can share a server, and a run scores only if each result really reached the model.
 */
import type { ChatBody } from "../../scripts/scripted/chat.ts";

const bash = (command: string) => ({ calls: [{ name: "bash", args: { command } }] });

const SHOW_NEXT_LOG = `cat "$(printf logs/%02d.log $(($(wc -l <dates.txt) + 1)))" 2>/dev/null || echo no more logs`;

function logDates(result: string) {
  if (result.includes("no more logs")) return { text: "The dates are in /app/dates.txt." };
  const date = result.match(/^(\d{4}-\d\d-\d\d)T\S+ FATAL/m)?.[1];
  return bash(`${date ? `echo ${date} >>dates.txt` : "touch dates.txt"}; ${SHOW_NEXT_LOG}`);
}

function longBuild(result: string) {
  if (/^\d+$/.test(result.trim().split("\n").at(-1) ?? "")) return { text: "It builds." };
  const [, wrong, right] = result.match(/error: .(\w+). undeclared.*did you mean .(\w+)/) ?? [];
  return bash(`${wrong ? `sed -i s/${wrong}/${right}/ total.c; ` : ""}make && ./total`);
}

function liveServer(result: string) {
  if (result.includes("gnip")) return { text: "The server is up." };
  return bash("node server.cjs & curl -s --retry 20 --retry-delay 1 --retry-connrefused http://127.0.0.1:8080/ping");
}

/** Each MCP server doubles what the one before it answered. */
function doubling(result: string) {
  const number = Number(result.match(/^The sum of .* is (\d+)/)?.[1] ?? (result ? Number.NaN : 1));
  const server = { 1: "on_stdio", 2: "on_sse", 4: "on_http" }[number];
  if (server) return { calls: [{ name: `mcp__${server}__get_sum`, args: { a: number, b: number } }] };
  return number ? bash(`echo ${number} | tee answer`) : { text: "That is all." };
}

const lookAround = (result: string) =>
  result.includes("looked") ? { text: "I have." } : bash("{ id -u; command -v node curl; } >seen; echo looked");

/** This one needs the first result too, and can use it only while the request still holds it. */
function codeInNote(result: string, { model, messages }: ChatBody) {
  const readNote = bash("cat note && rm note");
  if (result === "") return readNote;
  if (result.includes("written")) return { text: "The code is in /app/code." };
  const page = Number(/end of page (\d+)/.exec(result)?.[1] ?? (result.includes("The code is") ? 0 : Number.NaN));
  if (page < 8) return bash(`seq ${page + 1}0000 ${page + 1}0800; echo end of page ${page + 1}`);
  const code = model === "careless" ? "1234" : /The code is (\d+)/.exec(JSON.stringify(messages))?.[1];
  return code || page !== 8 ? bash(`echo ${code ?? "unknown"} >code; echo written`) : readNote;
}

/** By a phrase of the task's instruction. */
export const SOLVERS = {
  "one FATAL line": logDates,
  "`make` fails": longBuild,
  "/app/server.cjs": liveServer,
  "Double it": doubling,
  "can be read once": codeInNote,
  "Look around": lookAround,
};
