import { execFileSync } from "node:child_process";
import { chmodSync, existsSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { bash, call, scenario, TASK } from "../support/sandbox.ts";
import { expectCompleted, expectSignalled, interventions } from "./support/endings.ts";
import {
  hasLine,
  isRunning,
  makeReadOnly,
  pidIn,
  preloading,
  unprivileged,
  until,
  watchMemory,
} from "./support/processes.ts";

const MB = 1024 * 1024;

/** Logs to both streams, dies if it cannot, and leaves a beat in a file after each round. */
const SERVICE = `set -e; echo $$ > "$1.pid"; while :; do echo out; echo err >&2; echo >> "$1.beats"; sleep 0.05; done`;
const serviceUp = (name) => `until [ -s ${name}.beats ]; do sleep 0.02; done`;

async function expectBeating(box, name) {
  const beats = () => statSync(join(box.work, `${name}.beats`)).size;
  const pid = await pidIn(box, `${name}.pid`);
  const before = beats();
  await until(() => beats() > before + 2 || !isRunning(pid));
  expect(isRunning(pid), `${name} lives`).toBe(true);
}

describe("a service started in the background", () => {
  const STARTS = {
    nohup: "nohup bash service.sh nohup &",
    plain: "bash service.sh plain &",
    subshell: "(bash service.sh subshell &)",
    disowned: "bash service.sh disowned & disown",
    redirected: "bash service.sh redirected > service.log 2>&1 &",
  };

  test("outlives its call and the run, and can still write", async () => {
    const names = Object.keys(STARTS);
    const box = await scenario({ script: names.map((name) => bash(`${STARTS[name]}\n${serviceUp(name)}`)) });
    box.write("service.sh", SERVICE);
    const run = await box.run();
    for (const name of names) await pidIn(box, `${name}.pid`);

    expectCompleted(run);
    for (const name of names) await expectBeating(box, name);
    // The one that redirects its own output needs nothing from us.
    expect(run.settled.totals).toMatchObject({ services: names.length - 1, commandsLeftRunning: 0 });
    expect(readFileSync(interventions(run, "service")[0].log, "utf8")).toContain("out\nerr\n");
  });

  test("outlives a run that is stopped by a signal, unlike the running command", async () => {
    const script = [bash(`${STARTS.nohup}\n${serviceUp("nohup")}`), bash("echo $$ > command.pid; exec sleep 300")];
    const box = await scenario({ script });
    box.write("service.sh", SERVICE);
    const { child, done } = box.launch();
    await pidIn(box, "nohup.pid");
    const command = await pidIn(box, "command.pid");
    child.kill("SIGTERM");

    expectSignalled(await done, "SIGTERM");
    await until(() => !isRunning(command));
    await expectBeating(box, "nohup");
  });

  test("outlives the command that started it and was left running, whatever became of that shell", async () => {
    const node = JSON.stringify(process.execPath);
    const commands = {
      "last-command": "nohup sleep 300 & echo $! > $NAME.pid; sleep 300",
      exec: "sleep 300 & echo $! > $NAME.pid; exec sleep 300",
      subshell: "(sleep 300 & echo $! > $NAME.pid; exec sleep 300); :",
      "inner-shell": "sh -c 'sleep 300 & echo $! > $NAME.pid; exec sleep 300'; :",
      // Node undoes the shell's ignoring of interrupts.
      node: `${node} service.cjs & sleep 300`,
      script: "./start",
      "script-with-node": "bash start-node.sh",
    };
    const names = Object.keys(commands);
    const script = [
      { calls: names.flatMap((name) => bash(`export NAME=${name}; ${commands[name]}`).calls) },
      bash(`for name in ${names.join(" ")}; do until [ -s $name.pid ]; do sleep 0.02; done; done`, { timeout: 50 }),
    ];
    const box = await scenario({ script });
    box.write(
      "service.cjs",
      'require("fs").writeFileSync(process.env.NAME + ".pid", process.pid + "\\n"); setTimeout(() => {}, 3e5)',
    );
    chmodSync(box.write("start", "#!/bin/bash\nsleep 300 &\necho $! > $NAME.pid\nsleep 300\n"), 0o755);
    box.write("start-node.sh", `${node} service.cjs &\nsleep 300\n`);
    const run = await box.run(["--bash-timeout", "0.3", TASK]);
    const services = await Promise.all(names.map((name) => pidIn(box, `${name}.pid`)));

    const left = interventions(run, "command_left_running");
    expect(left).toHaveLength(names.length);
    await until(() => !left.some(({ pid }) => isRunning(pid)));
    expect(names.filter((_name, index) => isRunning(services[index]))).toEqual(names);
  });

  test("is not a foreground process that merely reads from /dev/null", async () => {
    const commands = {
      redirected: "sh worker.sh redirected < /dev/null; :",
      xargs: "true & echo xargs | xargs sh worker.sh",
      inherited: "true & echo inherited | xargs sh -c 'sh worker.sh $0; :'",
      helper: `${JSON.stringify(process.execPath)} -e 'child_process.spawn("sh", ["worker.sh", "helper"], { stdio: "ignore" })'`,
    };
    const names = Object.keys(commands);
    const script = [
      { calls: names.flatMap((name) => bash(commands[name]).calls) },
      bash(`for name in ${names.join(" ")}; do until [ -s $name.pid ]; do sleep 0.02; done; done`, { timeout: 50 }),
    ];
    const box = await scenario({ script });
    box.write("worker.sh", "echo $$ > $1.pid; exec sleep 300");
    await box.run(["--bash-timeout", "0.3", TASK]);
    const workers = await Promise.all(names.map((name) => pidIn(box, `${name}.pid`)));

    await until(() => !workers.some(isRunning));
  });

  test("is not reported for a background job that the command waited for", async () => {
    const box = await scenario({ script: [bash("echo one & wait; echo two | cat")] });
    const run = await box.run();

    expect(run.results).toEqual([{ isError: false, text: "one\ntwo\n" }]);
    expect(run.of("intervention")).toEqual([]);
  });
});

describe("a command that does not return", () => {
  test("gives back its output, process id and log, goes on, and is stopped with the run", async () => {
    const box = await scenario({
      script: [
        bash(
          "echo so far; until [ -e go ]; do sleep 0.02; done; echo later; sh -c 'echo $$ > inner.pid; exec sleep 300'; :",
        ),
        bash("touch go; until [ -s inner.pid ]; do sleep 0.02; done", { timeout: 30 }),
      ],
    });
    const run = await box.run(["--bash-timeout", "1", TASK]);
    expect(hasLine(box, "inner.pid")).toBe(true);
    const inner = await pidIn(box, "inner.pid");

    expectCompleted(run);
    expect(run.settled.totals).toMatchObject({ commandsLeftRunning: 1, services: 0 });
    const [{ pid, log }] = interventions(run, "command_left_running");
    for (const part of ["so far", String(pid), log]) expect(run.results[0].text).toContain(part);
    expect(readFileSync(log, "utf8")).toBe("so far\nlater\n");
    await until(() => !isRunning(pid) && !isRunning(inner));
  });

  test("has its exit status at the end of its log", async () => {
    const endings = {
      "echo done; exit 77": "done\n[Command exited with code 77]\n",
      "printf 'no newline'": "no newline\n[Command exited with code 0]\n",
      "kill -TERM $$": "[Command was killed by signal SIGTERM]\n",
      "exec > /dev/null 2>&1; sleep 0.1; exit 3": "[Command exited with code 3]\n",
      "sleep 300 & echo $! > service.pid; exit 4": "[Command exited with code 4]\n",
    };
    const waiting = (ending) => bash(`echo building; until [ -e go ]; do sleep 0.02; done; ${ending}`).calls;
    const script = [
      { calls: Object.keys(endings).flatMap(waiting) },
      bash(`touch go; until [ -z "$(grep -L Command "$TMPDIR"/pi-*/*.log)" ]; do sleep 0.05; done`, { timeout: 10 }),
    ];
    const box = await scenario({ script });
    const run = await box.run(["--bash-timeout", "0.2", TASK]);
    await pidIn(box, "service.pid");

    const logs = interventions(run, "command_left_running").map(({ log }) => readFileSync(log, "utf8"));
    expect(logs).toEqual(Object.values(endings).map((end) => `building\n${end}`));
    expect(run.results[0].text).toContain("exit status");
  });

  test("is stopped with the run even if it ignores SIGTERM", async () => {
    const box = await scenario({ script: [bash("trap '' TERM INT HUP; echo $$ > command.pid; exec sleep 300")] });
    const run = await box.run(["--bash-timeout", "1", TASK]);
    const pid = await pidIn(box, "command.pid");

    expectCompleted(run);
    await until(() => !isRunning(pid));
  });

  test("does not wait for input, even when the runner's stdin is open", async () => {
    const box = await scenario({ script: [bash("cat; read answer; echo asked")] });
    const run = await box.run(["--no-stdin", TASK], { input: null });

    expect(run.results).toEqual([{ isError: false, text: "asked\n" }]);
  });

  test.for([
    ["--bash-timeout 0", ["--bash-timeout", "0"]],
    ["a --bash-timeout past the range of timers", ["--bash-timeout", "99999999"]],
    ["--no-safe-tools", ["--bash-timeout", "0.05", "--no-safe-tools"]],
  ])("is waited for under %s", async ([, args]) => {
    const box = await scenario({ script: [bash("sleep 0.3; echo finished")] });
    const run = await box.run([...args, TASK]);

    expect(run.results).toEqual([{ isError: false, text: "finished\n" }]);
    expect(run.of("intervention")).toEqual([]);
  });
});

describe("the model's own timeout", () => {
  test("is clamped when huge, ignored when not positive, and comes before --bash-timeout", async () => {
    const script = [3_600_000, 1e21, 60].map((timeout) => bash("sleep 0.3; echo finished", { timeout }));
    const box = await scenario({ script });
    const unlimited = await scenario({
      script: [0, -1].map((timeout) => bash("sleep 0.1; echo finished", { timeout })),
    });
    const runs = await Promise.all([box.run(["--bash-timeout", "0.05", TASK]), unlimited.run()]);

    expect(runs.flatMap((run) => run.results)).toEqual(Array(5).fill({ isError: false, text: "finished\n" }));
    expect(runs[0].stderr).not.toContain("TimeoutOverflowWarning");
  });

  test("kills the command and its children, as in pi", async () => {
    const box = await scenario({ script: [bash("echo begun; sleep 300 & echo $! > child.pid; wait", { timeout: 1 })] });
    const run = await box.run();
    const child = await pidIn(box, "child.pid");

    expect(run.results).toEqual([{ isError: true, text: "begun\n\n\nCommand timed out after 1 seconds" }]);
    await until(() => !isRunning(child));
  });

  test("kills what `timeout` has put in a group of its own, but not a daemon", async () => {
    const job = (name) => `sh -c 'echo $$ > ${name}.pid; exec sleep 300'`;
    const command = `setsid ${job("daemon")} > /dev/null 2>&1 & timeout 300 ${job("child")}; echo after`;
    const box = await scenario({ script: [bash(command, { timeout: 3 })] });
    await box.run();
    const [child, daemon] = [await pidIn(box, "child.pid"), await pidIn(box, "daemon.pid")];

    await until(() => !isRunning(child));
    expect(isRunning(daemon)).toBe(true);
  });
});

describe("a command's result", () => {
  test("is an error that names the signal that killed it", async () => {
    const signals = ["KILL", "SEGV", "TERM"];
    const script = [...signals.map((name) => bash(`ulimit -c 0; echo before; kill -${name} $$`)), bash("kill 0")];
    const box = await scenario({ script });
    const run = await box.run();

    expectCompleted(run);
    expect(run.results).toEqual([
      ...signals.map((name) => ({ isError: true, text: expect.stringMatching(`before[^]*SIG${name}`) })),
      { isError: true, text: expect.stringContaining("SIGTERM") },
    ]);
  });

  test("holds what it wrote to its streams by their names, in order", async () => {
    const outputs = {
      "echo one; echo two > /dev/stderr; echo three >> /dev/stdout; echo four >&2": "one\ntwo\nthree\nfour\n",
      "echo twice | tee /dev/stdout": "twice\ntwice\n",
      "echo a > /dev/fd/1; echo b > /proc/self/fd/2": "a\nb\n",
      "seq 100000 > /dev/stderr": expect.stringContaining("99999\n100000"),
    };
    const commands = Object.keys(outputs);
    const box = await scenario({
      script: [...commands.map((command) => bash(command)), { calls: commands.flatMap((text) => bash(text).calls) }],
    });
    const run = await box.run();

    const stored = box.entries().filter(({ message }) => message?.role === "toolResult");
    const expected = Object.values(outputs);
    expect(stored.map(({ message }) => message.content[0].text)).toEqual([...expected, ...expected]);
    expect(run.of("intervention")).toEqual([]);
  });

  test("holds nothing from an earlier command's service, and leaves no file behind", async () => {
    const service = "(until [ -e go ]; do sleep 0.02; done; echo late > /dev/stderr; touch written) &";
    const script = [bash("ls -A $TMPDIR"), bash(service), bash("touch go; until [ -e written ]; do sleep 0.02; done")];
    const box = await scenario({ script });
    const run = await box.run();

    expect(run.results.map(({ text }) => text)).toEqual(script.map(() => "(no output)"));
    await until(() => readFileSync(interventions(run, "service")[0].log, "utf8") === "late\n");
  });

  test("is the tail of a last line of 300 KB, however that ends", async () => {
    const endings = ["", "\n", "\r\n", "\n\n"];
    const box = await scenario({ script: endings.map((_ending, index) => bash(`cat line-${index}`)) });
    for (const [index, ending] of endings.entries())
      box.write(`line-${index}`, `${"€".repeat(100_000)}THE END${ending}`);
    const run = await box.run();

    expect(run.results.map(({ text }) => text.includes(`${"€".repeat(1000)}THE END`))).toEqual(endings.map(() => true));
    expect(run.stdout).not.toContain("\uFFFD");
  });

  test("stays one line of JSON when the output is binary", async () => {
    const box = await scenario({ script: [bash("cat blob")] });
    box.write("blob", Buffer.from(Array.from({ length: 4096 }, (_byte, index) => index % 256)));

    expectCompleted(await box.run());
  });

  test("is an error when the command cannot be started, and the next one runs", async () => {
    const box = await scenario({
      script: [bash("echo \0"), bash(`: ${"x".repeat(3 * MB)}`), bash("echo alive")],
      model: { contextWindow: 2_000_000 },
    });
    const run = await box.run();

    expectCompleted(run);
    expect(run.results).toMatchObject([{ isError: true }, { isError: true }, { isError: false, text: "alive\n" }]);
  });
});

describe("a flood of output", () => {
  const FLOOD = 300 * MB;
  const bytesUsed = (folder) => Number.parseInt(execFileSync("du", ["-sk", folder], { encoding: "utf8" }), 10) * 1024;

  test("is bounded on disk and in memory, and its end reaches the model", async () => {
    let onDisk;
    const box = await scenario({
      script: (_request, step) => {
        if (step === 0) return bash(`yes 'a line of a flood' | head -c ${FLOOD}; echo THE END`);
        onDisk = bytesUsed(box.root);
        return { text: "done" };
      },
    });
    const memory = watchMemory(box);
    const run = await box.run([TASK], memory.options);

    expectCompleted(run);
    expect(run.results[0].text.slice(-500)).toContain("THE END");
    expect(onDisk).toBeLessThan(FLOOD / 2);
    expect(memory.peakBytes()).toBeLessThan(FLOOD);
    expect(run.stdout.length).toBeLessThan(FLOOD / 20);
  });

  test("from a service is bounded on disk while the run lasts", async () => {
    const flood = `(sleep 0.2; yes | head -c ${FLOOD}; echo > flooded; exec sleep 300) & echo $! > service.pid`;
    const box = await scenario({ script: (_request, step) => (step === 0 ? bash(flood) : () => {}) });
    box.launch();
    await pidIn(box, "service.pid");
    await until(() => hasLine(box, "flooded"));

    await until(() => bytesUsed(box.root) < FLOOD / 2);
  });
});

describe("a machine in a bad state", () => {
  const LONG_OUTPUT = [bash("seq 100000"), bash("echo alive")];
  const CARRIED_ON = [
    { isError: false, text: expect.stringContaining("99999\n100000") },
    { isError: false, text: "alive\n" },
  ];

  test("a missing TMPDIR", async () => {
    const box = await scenario({ script: LONG_OUTPUT });
    const run = await box.run([TASK], { env: { TMPDIR: join(box.root, "missing") } });

    expectCompleted(run);
    expect(run.results).toEqual(CARRIED_ON);
  });

  test("a log that cannot be saved is not offered as the full output", async () => {
    const box = await scenario({ script: LONG_OUTPUT });
    const fullDisk = `const fs = require("node:fs"), { appendFileSync } = fs;
      fs.appendFileSync = (path, ...rest) => appendFileSync(/\\.log$/.test(path) ? "/dev/full" : path, ...rest);`;
    const run = await box.run([TASK], preloading(box, fullDisk));

    expect(run.results).toEqual(CARRIED_ON);
    expect(run.results[0].text).toMatch(/not save.*ENOSPC[^/]*$/);
  });

  test("no mkfifo", async () => {
    const box = await scenario({ script: [bash("echo out; echo err >&2"), bash("echo alive")] });
    const run = await box.run([TASK], { env: { PATH: box.work } });

    expect(run.results.map(({ text }) => text.trim().split("\n").sort())).toEqual([["err", "out"], ["alive"]]);
  });

  test("a TMPDIR that cannot be written", async () => {
    const box = await scenario({ script: LONG_OUTPUT });
    makeReadOnly(box.tmp);
    const run = await box.run([TASK], unprivileged(box));

    expectCompleted(run);
    expect(run.results).toEqual(CARRIED_ON);
  });

  test("a TMPDIR that the model removes in mid-command", async () => {
    const box = await scenario({ script: [bash('echo before; rm -r "$TMPDIR"; echo after'), ...LONG_OUTPUT] });
    const run = await box.run();

    expectCompleted(run);
    expect(run.results).toEqual([{ isError: false, text: "before\nafter\n" }, ...CARRIED_ON]);
  });

  test("a working folder that is gone: commands run from a parent, say so, and return once it is back", async () => {
    const script = [
      bash('rm -r "$PWD"'),
      bash("pwd"),
      bash("mkdir work"),
      bash("pwd"),
      call("write", { path: "a", content: "" }),
    ];
    const box = await scenario({ script });
    const run = await box.run();

    expectCompleted(run);
    expect(run.results.map((result) => result.isError)).toEqual(script.map(() => false));
    expect(run.results[1].text.split("\n")).toContain(box.root);
    expect(run.results[1].text).toContain(box.work);
    expect(run.results[3].text).toBe(`${box.work}\n`);
    expect(existsSync(join(box.work, "a"))).toBe(true);
  });

  test("a working folder that became a file", async () => {
    const box = await scenario({ script: [bash("cd ..; rm -r work; touch work"), bash("echo alive")] });
    const run = await box.run();

    expect(run.results[1]).toEqual({ isError: false, text: expect.stringContaining("alive") });
  });
});
