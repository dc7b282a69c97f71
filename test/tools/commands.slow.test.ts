import { once } from "node:events";
import { chmodSync, readFileSync } from "node:fs";
import { connect } from "node:net";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { expectCompleted, interventions } from "../faults/support/endings.ts";
import { isRunning, pidIn, unprivileged, until } from "../faults/support/processes.ts";
import { bash, scenario, TASK } from "../support/sandbox.ts";
import { oneReply, told, use } from "./support.ts";

const shell = (command, more) => use("bash", { command, ...more });
const executable = (box, path, script) => {
  const file = box.write(join(box.root, path), `#!/bin/sh\n${script}\n`);
  chmodSync(file, 0o755);
  return file;
};

test("no editor is waited for, but one that the command or git's configuration chooses runs", async () => {
  const conflict = `
    git init -q -b main; git config user.name Test; git config user.email test@example.com
    commit() { echo $1 > file; git add file; git commit -qm $1; }
    commit base; git branch side; commit main; git checkout -q side; commit side
    git rebase main; echo both > file; git add file`;
  const amend = (before) => `${before} commit -q --amend && git log -1 --format=%s`;
  const commands = [
    conflict,
    "git rebase --continue > /dev/null 2>&1 && git log --format=%s",
    amend("EDITOR='echo editor >' git"),
    amend("VISUAL='echo visual >' git"),
    amend("git config core.editor 'echo configured >'; git"),
  ];
  const box = await oneReply(commands.map((command) => shell(command, { timeout: 20 })));
  const waiting = executable(box, "editors/vi", "exec sleep 300");
  const env = { PATH: `${join(waiting, "..")}:${process.env.PATH}`, TERM: "xterm", VISUAL: waiting, EDITOR: waiting };
  await box.run([TASK], { env });

  expect(told(box).slice(1)).toEqual(["side\nmain\nbase\n", "editor\n", "visual\n", "configured\n"]);
});

test("when memory runs out, commands and their first children rank before the runner, whose rank stays", async () => {
  const ranks = "cat /proc/self/oom_score_adj /proc/$$/oom_score_adj; sleep 0.5; cat /proc/$PPID/oom_score_adj";
  const box = await oneReply([shell(ranks), shell(ranks)]);
  await box.run([TASK], unprivileged(box));

  const own = readFileSync("/proc/self/oom_score_adj", "utf8");
  expect(told(box)).toEqual(Array(2).fill(`1000\n1000\n${own}`));
});

test("output that follows the shell's exit closely is part of the result", async () => {
  const box = await oneReply([shell("echo first; (for i in $(seq 12); do sleep 0.015; echo $i; done) &")]);
  const run = await box.run();

  expect(told(box)).toEqual([`first\n${Array.from({ length: 12 }, (_, index) => index + 1).join("\n")}\n`]);
  expect(run.of("intervention")).toEqual([]);
});

describe("a command that outlasts --bash-timeout", () => {
  /** Writes its id and port once its socket is ready, and goes on printing. */
  const PROGRAM = `
    const [name, kind, host] = process.argv.slice(2);
    const ready = (socket) => () => {
      fs.writeFileSync(name + ".port", String(socket.address().port));
      fs.writeFileSync(name + ".pid", process.pid + "\\n");
      setInterval(() => console.log("alive"), 200);
    };
    const fs = require("node:fs");
    const socket = kind === "tcp" ? require("node:net").createServer((client) => client.end()) : require("node:dgram").createSocket("udp4");
    if (kind === "tcp") socket.listen(0, host, ready(socket));
    else socket.bind(kind === "udp" ? 20000 + (process.pid % 10000) : 0, host, ready(socket));`;
  const start = (name, kind) => `${JSON.stringify(process.execPath)} program.cjs ${name} ${kind} 127.0.0.1`;
  const allReady = (names) =>
    bash(`for name in ${names.join(" ")}; do until [ -s $name.pid ]; do sleep 0.02; done; done`, { timeout: 50 });

  async function play(commands, seconds, options = () => ({})) {
    const names = Object.keys(commands);
    const box = await scenario({
      script: [{ calls: Object.values(commands).map((each) => shell(each)) }, allReady(names)],
    });
    box.write("program.cjs", PROGRAM);
    const run = await box.run(["--bash-timeout", seconds, TASK], options(box));
    const pids = Object.fromEntries(
      await Promise.all(names.map(async (name) => [name, await pidIn(box, `${name}.pid`)])),
    );
    expectCompleted(run);
    return { box, run, pids };
  }

  test("lives if it listens on a port by the end of the run, and is stopped if it does not", async () => {
    const services = {
      plain: start("plain", "tcp"),
      wrapped: `sh -c '${start("wrapped", "tcp")}; :' | cat`,
      late: `sleep 1; ${start("late", "tcp")}`,
      udp: start("udp", "udp"),
    };
    const others = { client: start("client", "udp-client"), build: "echo $$ > build.pid; exec sleep 300" };
    const { box, pids } = await play({ ...services, ...others }, "0.2");

    await until(() => !isRunning(pids.client) && !isRunning(pids.build));
    expect(Object.keys(pids).filter((name) => isRunning(pids[name]))).toEqual(Object.keys(services));
    for (const name of ["plain", "wrapped", "late"]) {
      await once(connect(Number(box.read(`${name}.port`)), "127.0.0.1").resume(), "end");
    }
  });

  test("is announced as a service, with its port, if it listens by then", async () => {
    const { box, run } = await play({ server: start("server", "tcp") }, "3");

    expect(told(box)[0]).toContain(`It listens on port ${box.read("server.port")}, so it is a service`);
    expect(interventions(run, "service")).toHaveLength(1);
    expect(run.settled.totals.commandsLeftRunning).toBe(0);
  });

  test.runIf(process.getuid() === 0)("lives as another user, whose sockets a container's root cannot see", async () => {
    const asUser = (id) => `setpriv --reuid ${id} --regid ${id} --clear-groups`;
    const commands = {
      server: `${asUser(64001)} ${start("server", "tcp")}`,
      build: `echo $$ > build.pid; exec ${asUser(64002)} sleep 300`,
    };
    const { pids } = await play(commands, "0.2", (box) => {
      for (const folder of [box.root, box.work]) chmodSync(folder, 0o777);
      return {
        node: executable(box, "confined", `exec setpriv --bounding-set -sys_ptrace "${process.execPath}" "$@"`),
      };
    });

    await until(() => !isRunning(pids.build));
    expect(isRunning(pids.server)).toBe(true);
  });
});
