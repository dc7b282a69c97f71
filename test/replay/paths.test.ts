import { mkdirSync, realpathSync, renameSync, statSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { Paths } from "../../src/run/replay/paths.ts";
import { sandbox } from "../support/sandbox.ts";

function pathsAt(here, ...folders) {
  const cwd = vi.spyOn(process, "cwd").mockReturnValue(here);
  const paths = new Paths(folders);
  cwd.mockRestore();
  return paths;
}

/** An original and a copy side by side in a home folder, and another name for the original. */
function folders() {
  const { home } = sandbox();
  vi.stubEnv("HOME", home);
  onTestFinished(() => void vi.unstubAllEnvs());
  const [app, copy, alias] = ["app", "copy", "alias"].map((name) => join(realpathSync(home), name));
  for (const folder of [app, copy]) mkdirSync(join(folder, "sub"), { recursive: true });
  symlinkSync(app, alias);
  const { dev: device, ino: inode } = statSync(app);
  return { home, app, copy, alias, saved: { paths: [app], device, inode } };
}

test.each([
  "cd /app",
  "cd /app; cat '/app/a' \"/app/b\" >/app/c",
  "gcc -I/app/include --out=/app/a",
  "PATH=/bin:/app/bin ${X:-/app}",
  'open(f"/app/{name}")',
  "file:///app/a",
  String.raw`printf 'a\n/app/b'`,
  "It is in /app.",
])("the recorded folder is moved in %s", (text) => {
  expect(pathsAt("/copy", { paths: ["/app"] }).moved({ text })).toEqual({ text: text.replaceAll("/app", "/copy") });
});

test.each([
  "/application /app-old /app.py /app_2 /appé",
  "src/app/a ./app ../app /srv/app */app",
  'http://app/a https://host/app $DIR/app "$DIR"/app ${DIR}/app $(pwd)/app',
])("what only looks like it stays in %s", (text) => {
  expect(pathsAt("/copy", { paths: ["/app"] }).moved(text)).toBe(text);
});

test("a path is moved once, in each of its spellings, and not at all where the folder has the same path", () => {
  const { app, copy, saved } = folders();
  expect(pathsAt("/app/copy", { paths: ["/app"] }).moved("/app/a /app/copy/b")).toBe("/app/copy/a /app/copy/b");
  expect(pathsAt("/c", { paths: ["/my app", "/link"] }).moved("/my\\ app/a '/my app' /link")).toBe("/c/a '/c' /c");
  expect(pathsAt(copy, saved).moved("~/app $HOME/app ${HOME}/app")).toBe(`${copy} ${copy} ${copy}`);
  expect(pathsAt(app, saved).moved(`~/app ${app}`)).toBe(`~/app ${app}`);
});

test("any other way into the original is a danger, and a way past it is none", () => {
  const { home, app, copy, alias, saved } = folders();
  const paths = pathsAt(copy, saved);
  const commands = ["rm ../app/a", `echo >${alias}/new/a`, "cd ..; rm -r app", `cd ${home} && cd app`, "ls ~/alias"];
  commands.push(`git -C ${home}/"app" clean -fd`, `cd sub; cd ../..; touch app/a`, `rm ${home}//app/a`);
  const calls = [{ path: `${alias}/a` }, { path: "../app/a" }, { path: "run.sh", content: `rm ${alias}/a` }];
  for (const args of [...commands.map((command) => ({ command })), ...calls]) {
    expect(paths.dangerIn(args), JSON.stringify(args)).toContain("leads into the recorded run's folder");
  }
  const harmless = [
    { command: `cd ${app}/sub && ls .. app ${home} ../apple` },
    { path: `${app}/a`, content: "../app" },
  ];
  for (const args of [...harmless, {}, null]) expect(paths.dangerIn(args), JSON.stringify(args)).toBeUndefined();
});

test("a copy whose path a shell would split is a danger only to a call that names the original", () => {
  const paths = pathsAt("/my copy", { paths: ["/gone"] });
  expect(paths.dangerIn({ command: "rm -r /gone/build" })).toContain("a shell would misread /my copy");
  expect(paths.dangerIn({ command: "rm -r build" })).toBeUndefined();
});

test("the original is known by its inode and its age, wherever it is now", () => {
  const { home, app, copy, saved } = folders();
  const later = Date.now() + 1000;
  const check =
    (here, folder, endedAt = later) =>
    () =>
      pathsAt(here, folder).checkFolder(endedAt);
  for (const folder of [saved, { paths: [app] }]) {
    for (const here of [app, join(app, "sub"), home]) expect(check(here, folder)).toThrow(`would change ${app},`);
    expect(check(copy, folder)).not.toThrow();
    expect(check(app, folder, statSync(app).birthtimeMs - 1)).not.toThrow();
  }
  renameSync(app, `${app}-moved`);
  renameSync(copy, app);
  expect(check(`${app}-moved`, saved)).toThrow("would change");
  expect(check(app, saved)).not.toThrow();
});

test("a link from the copy into the original is refused, even to a file that is yet to be made", () => {
  const { home, app, copy, saved } = folders();
  const check = () => pathsAt(copy, saved).checkFolder(Date.now());
  symlinkSync("sub", join(copy, "inside"));
  symlinkSync(home, join(copy, "outside"));
  expect(check).not.toThrow();
  symlinkSync(join(app, "new.txt"), join(copy, "sub/link"));
  expect(check).toThrow(`${copy}/sub/link is a link into`);
});
