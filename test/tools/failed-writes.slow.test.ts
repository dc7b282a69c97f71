import { spawnSync } from "node:child_process";
import fs from "node:fs";
import { syncBuiltinESMExports } from "node:module";
import { join, relative } from "node:path";
import { expect, test } from "vitest";
import { between, pick, sample, seeded } from "../../scripts/scripted/samples.ts";
import { bash, sandbox, TASK } from "../support/sandbox.ts";
import { builtIn, oneReply, replace, told, use } from "./support.ts";

const SEEDS = Number(process.env.WRITE_SEEDS ?? 40);

/** All that a user could tell about the files and folders below `root`. */
function stateOf(root) {
  const entries = fs.readdirSync(root, { recursive: true, withFileTypes: true }).map((entry) => {
    const path = join(entry.parentPath, entry.name);
    const { ino, mode, nlink, mtimeMs } = fs.lstatSync(path);
    const ofFile = entry.isFile() && { nlink, second: Math.round(mtimeMs / 1000), text: fs.readFileSync(path, "utf8") };
    return [relative(root, path), { ino, mode, ...ofFile }];
  });
  return Object.fromEntries(entries);
}

const CALLS = "access close fstat ftruncate mkdir open read readFile stat write writeFile".split(" ");

/** Has the `nth` call to the file system fail. A write first does a part of its work, as on a disk that fills. */
async function withFault(nth, code, random, work) {
  const real = { ...fs };
  let [count, isInside] = [0, false];
  for (const name of CALLS.map((call) => `${call}Sync`)) {
    fs[name] = (...args) => {
      if (isInside) return real[name](...args);
      isInside = true;
      try {
        if (++count !== nth) {
          if (name === "writeSync") args[3] = between(random, Math.ceil(args[3] / 2), args[3]);
          return real[name](...args);
        }
        if (name === "closeSync") real.closeSync(args[0]);
        if (name === "writeFileSync") real.writeFileSync(args[0], args[1].subarray(0, args[1].length >> 1));
        if (name === "mkdirSync") real.mkdirSync(join(args[0], ".."), { recursive: true });
        throw Object.assign(new Error(`${code}: injected into ${name}`), { code });
      } finally {
        isInside = false;
      }
    };
  }
  syncBuiltinESMExports();
  try {
    const error = await work().then(
      () => undefined,
      (thrown) => thrown,
    );
    return { error, wasReached: count >= nth };
  } finally {
    for (const call of CALLS) fs[`${call}Sync`] = real[`${call}Sync`];
    syncBuiltinESMExports();
  }
}

test("a write or edit that reports an error has changed nothing, whichever of its system calls failed", async () => {
  const { root } = sandbox();
  const failedIn = new Set();
  for (let seed = 0; seed < SEEDS; seed++) {
    const random = seeded(seed);
    const text = () => sample("prose", pick(random, [0, 30, 5000]), between(random, 0, 99));
    const [start, end, content] = [text(), text(), text()];
    const isEdit = seed % 3 === 0;
    const path = pick(random, ["file", "link", "hard", ...(isEdit ? [] : ["new", "a/b/c/new", "dangling"])]);
    const old = `${start}<${text()}>${end}`;
    const { name, args } = isEdit
      ? replace(path, old.slice(start.length, old.length - end.length), content)
      : use("write", { path, content });

    for (let nth = 1, wasReached = true; wasReached; nth++) {
      const cwd = fs.mkdtempSync(join(root, "case-"));
      fs.writeFileSync(join(cwd, "file"), old, { mode: 0o640 });
      fs.utimesSync(join(cwd, "file"), 1e9, 1e9);
      fs.linkSync(join(cwd, "file"), join(cwd, "hard"));
      fs.symlinkSync("file", join(cwd, "link"));
      fs.symlinkSync("nothing", join(cwd, "dangling"));
      const [before, run] = [stateOf(cwd), await builtIn(name, cwd)];
      const outcome = await withFault(nth, pick(random, ["ENOSPC", "EIO", "EMFILE"]), random, () => run(args));

      const where = `seed ${seed}, call ${nth}: ${outcome.error}`;
      if (outcome.error) expect(stateOf(cwd), where).toEqual(before);
      else expect(fs.readFileSync(join(cwd, path), "utf8"), where).toBe(isEdit ? start + content + end : content);
      wasReached = outcome.wasReached;
      if (!wasReached) expect(outcome.error).toBeUndefined();
      failedIn.add(/injected into (\w+)Sync/.exec(outcome.error?.message)?.[1]);
    }
  }
  expect([...failedIn]).toEqual(expect.arrayContaining(["open", "write", "writeFile", "close", "ftruncate", "mkdir"]));
});

/** Run options that start the runner after `setup`, in a shell that `launcher` starts. */
function after(box, setup, launcher = "") {
  const node = process.env.TEST_NODE ?? process.execPath;
  const script = `#!/bin/sh\nexec ${launcher} sh -ec '${setup}; exec "$@"' sh "${node}" "$@"\n`;
  const wrapper = box.write(join(box.root, "wrapper"), script);
  fs.chmodSync(wrapper, 0o755);
  return { node: wrapper };
}

const canMount = spawnSync("unshare", ["-rm", "mount", "-t", "tmpfs", "none", "/mnt"]).status === 0;
const LARGE = "x".repeat(40_000);

test.skipIf(!canMount)("on a full disk the old text stays, and what fits is still written", async () => {
  const box = await oneReply([
    use("write", { path: "disk/notes", content: LARGE }),
    replace("disk/notes", "old", LARGE),
    use("write", { path: "disk/a/b/new", content: LARGE }),
    ...bash("cat disk/notes; ls -A disk").calls,
    replace("disk/notes", "old", "newer"),
    use("write", { path: "mounted", content: "through the mount\n" }),
    ...bash("cat disk/notes").calls,
  ]);
  box.write("mounted", "");
  box.write("source", "before");
  const setup = [
    "mkdir disk; mount -t tmpfs -o size=16k none disk; echo old text > disk/notes; head -c 8192 /dev/zero > disk/filler",
    "mount --bind source mounted",
  ];
  await box.run([TASK], after(box, setup.join("; "), "unshare -rm"));

  expect(told(box)).toEqual([
    ...Array(3).fill(expect.stringContaining("ENOSPC")),
    "old text\nfiller\nnotes\n",
    ...Array(2).fill(expect.stringContaining("Successfully")),
    "newer text\n",
  ]);
  expect(box.read("source")).toBe("through the mount\n");
});

test("a limit on a file's size, met in the middle of its old text, leaves that whole", async () => {
  const box = await oneReply([use("write", { path: "file", content: "y".repeat(30_000) })]);
  box.write("file", LARGE);
  await box.run(["--no-session", TASK], after(box, "ulimit -f 16"));

  expect(told(box)).toEqual([expect.stringContaining("EFBIG")]);
  expect(box.read("file") === LARGE).toBe(true);
});

test("a write that succeeds keeps the file's links, mode and owner", async () => {
  const box = sandbox();
  const file = box.write("file", "a longer old text");
  fs.chmodSync(file, 0o751);
  if (process.getuid() === 0) fs.chownSync(file, 1234, 5678);
  fs.linkSync(file, join(box.work, "hard"));
  fs.symlinkSync("file", join(box.work, "link"));
  const { ino, mode, uid, gid } = fs.statSync(file);
  const write = await builtIn("write", box.work);

  for (const content of ["short", "a text that is longer than the first", ""]) {
    await write({ path: "link", content });
    expect([box.read("file"), box.read("hard")]).toEqual([content, content]);
    expect(fs.statSync(file)).toMatchObject({ ino, mode, uid, gid, nlink: 2 });
    expect(fs.readlinkSync(join(box.work, "link"))).toBe("file");
  }
});
