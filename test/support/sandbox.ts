import { spawn } from "node:child_process";
import {
  copyFileSync,
  existsSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  realpathSync,
  rmSync,
  writeFileSync,
} from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join, resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { inject, onTestFinished } from "vitest";
import { NEW_PI, NODE as NODE_24, OLD_PI } from "../../bench/runners.ts";
import { modelsFor, startScriptedServer } from "../../scripts/scripted/server.ts";
import { NEWER_PI, OLDER_PI } from "../../src/config/engines.ts";

export const ROOT = fileURLToPath(new URL("../..", import.meta.url));
export const BUILT = join(ROOT, "dist/pi-headless.cjs");

/** Each of vitest's projects runs the same files on one engine. The older is left to be chosen as the default. */
export const ENGINE = process.env.TEST_ENGINE || OLDER_PI;
export const ON_NEWER = ENGINE === NEWER_PI;
export const ENGINE_VARIABLE = ON_NEWER ? { PI_HEADLESS_ENGINE: ENGINE } : {};
/** For an expectation in which the two pis themselves differ. */
export const byEngine = (older, newer) => (ON_NEWER ? newer : older);

export const PI_PACKAGE = join(ROOT, "node_modules", byEngine("@mariozechner", "@earendil-works"), "pi-coding-agent");
export const STOCK_PI = byEngine(OLD_PI, NEW_PI).program;

/** Set TEST_NODE to run the built file on another Node. */
const NODE = process.env.TEST_NODE ?? process.execPath;
/** The newer pi's own command does not start on Node 20. */
export const STOCK_NODE = byEngine(NODE, NODE_24);

export const TASK = "Count the dates in the logs, and write the total to answer.txt.";

export const bash = (command, more = {}) => ({ calls: [{ name: "bash", args: { command, ...more } }] });
export const call = (name, args, more = {}) => ({ calls: [{ name, args }], ...more });

export const jsonLines = (text) =>
  text
    .split("\n")
    .filter(Boolean)
    .map((line) => JSON.parse(line));

/** Most tests' models state no window. `wholeStderr` has the warning about that. */
const ASSUMED_WINDOW = /^pi-headless: warning: nothing states the context window .*\n/m;

function describeRun(code, signal, stdout, wholeStderr) {
  const stderr = wholeStderr.replace(ASSUMED_WINDOW, "");
  let parsed;
  return {
    code,
    signal,
    stdout,
    stderr,
    wholeStderr,
    lastError: stderr.trimEnd().split("\n").at(-1),
    get events() {
      parsed ??= jsonLines(stdout);
      return parsed;
    },
    get settled() {
      return this.events.at(-1);
    },
    of(type) {
      return this.events.filter((event) => event.type === type);
    },
    get results() {
      return this.of("tool_execution_end").map((event) => ({
        isError: event.isError,
        text: event.result.content.map((part) => part.text ?? "").join(""),
      }));
    },
  };
}

/** A fresh HOME, TMPDIR and work folder, with the built file alone in a folder of its own. */
export function sandbox() {
  const root = realpathSync(mkdtempSync(join(tmpdir(), "pih-")));
  const [home, work, tmp, bin, sessions] = ["home", "work", "tmp", "bin", "sessions"].map((name) => join(root, name));
  const agentDir = join(home, ".pi/agent");
  for (const folder of [agentDir, work, tmp, bin]) mkdirSync(folder, { recursive: true });
  const program = join(bin, "pi-headless.cjs");
  copyFileSync(BUILT, program);
  const env = { PATH: process.env.PATH, HOME: home, TMPDIR: tmp, PI_OFFLINE: "1", ...ENGINE_VARIABLE };
  const children = [];
  onTestFinished(() => {
    for (const child of children) child.kill("SIGKILL");
    rmSync(root, { recursive: true, force: true, maxRetries: 3 });
  });

  /** Writes a file below the work folder, or at an absolute path. Objects become JSON. */
  function write(path, content) {
    const file = resolve(work, path);
    mkdirSync(dirname(file), { recursive: true });
    writeFileSync(file, typeof content === "string" || Buffer.isBuffer(content) ? content : JSON.stringify(content));
    return file;
  }

  /**
   * `input: null` leaves stdin open; `stock` runs the engine's own pi instead, `program` any other, and `node` another
   * Node. `uncached` starts the built file without the code cache, just as a user does.
   */
  function start(args, options = {}) {
    const isCached = !(options.stock || options.program || options.uncached) && (options.node ?? NODE) === NODE;
    const cache = isCached ? inject("codeCache") : { args: [] };
    const child = spawn(
      options.node ?? (options.stock ? STOCK_NODE : NODE),
      [...cache.args, options.program ?? (options.stock ? STOCK_PI : program), ...args],
      {
        cwd: work,
        env: { ...env, ...cache.env, ...options.env },
        ...options.spawn,
      },
    );
    children.push(child);
    const output = { stdout: "", stderr: "" };
    for (const name of ["stdout", "stderr"]) {
      child[name].setEncoding("utf8").on("data", (text) => {
        output[name] += text;
      });
    }
    child.stdin.on("error", () => {});
    if (options.input !== null) child.stdin.end(options.input);
    const done = new Promise((finish) => {
      child.on("close", (code, signal) => finish(describeRun(code, signal, output.stdout, output.stderr)));
    });
    return { child, output, done };
  }

  const sessionFiles = () =>
    (existsSync(sessions) ? readdirSync(sessions) : [])
      .filter((name) => name.endsWith(".jsonl"))
      .sort()
      .map((name) => join(sessions, name));

  return {
    root,
    home,
    work,
    tmp,
    agentDir,
    sessions,
    program,
    env,
    write,
    start,
    sessionFiles,
    read: (path) => readFileSync(resolve(work, path), "utf8"),
    exec: (args, options) => start(args, options).done,
    config: (name, content) => write(join(agentDir, name), content),
    entries: () => jsonLines(readFileSync(sessionFiles().at(-1), "utf8")),
  };
}

/** A sandbox with a scripted server as its model. `run` passes Harbor's flags. */
export async function scenario({ model, provider, settings, ...serverOptions }) {
  const box = sandbox();
  const server = await startScriptedServer(serverOptions);
  onTestFinished(() => server.close());
  box.config("models.json", modelsFor(server.url, model, provider));
  box.config("settings.json", { retry: { baseDelayMs: 5 }, ...settings });
  const flags = [
    "--print",
    "--mode",
    "json",
    "--session-dir",
    box.sessions,
    "--provider",
    "scripted",
    "--model",
    "model",
  ];
  return {
    ...box,
    server,
    flags,
    launch: (args = [TASK], options = {}) => box.start([...flags, ...args], options),
    run: (args = [TASK], options = {}) => box.exec([...flags, ...args], options),
    /** Writes an extension whose body sees `pi`, and returns the flags that load it. */
    extension: (body, name = "extension.ts") => [
      "-e",
      box.write(join(box.root, name), `export default function (pi: any) {\n${body}\n}\n`),
    ],
  };
}
