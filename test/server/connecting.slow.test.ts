/** Reaching a scripted model that curl could reach. Every address is on loopback, and every authority is made here. */
import { execFileSync, spawnSync } from "node:child_process";
import { once } from "node:events";
import { existsSync, readFileSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { createServer } from "node:tls";
import { describe, expect, onTestFinished, test } from "vitest";
import { modelsFor } from "../../scripts/scripted/server.ts";
import { expectCompleted } from "../faults/support/endings.ts";
import { preloading } from "../faults/support/processes.ts";
import { bash, scenario, TASK } from "../support/sandbox.ts";
import { forward, tcpServer } from "./sockets.ts";

const NEW_CERTIFICATE = "req -x509 -days 1 -nodes -newkey ec -pkeyopt ec_paramgen_curve:prime256v1";
const DEBIAN_BUNDLE = "/etc/ssl/certs/ca-certificates.crt";
const CAN_MOUNT = existsSync(DEBIAN_BUNDLE) && spawnSync("unshare", ["-rm", "true"]).status === 0;

/** The scripted model behind TLS, with a certificate for `name` from an authority of its own. */
async function gateway(name = "IP:127.0.0.1") {
  const box = await scenario({ script: [bash("true")] });
  const openssl = (words) => execFileSync("openssl", words.split(" "), { cwd: box.root, stdio: "pipe" }).toString();
  for (const ca of ["ca", "other"]) openssl(`${NEW_CERTIFICATE} -subj /CN=${ca} -keyout ${ca}.key -out ${ca}.pem`);
  openssl(
    `${NEW_CERTIFICATE} -subj /CN=gateway -CA ca.pem -CAkey ca.key -addext subjectAltName=${name} -keyout key -out cert`,
  );
  const [key, cert] = ["key", "cert"].map((file) => readFileSync(join(box.root, file)));
  const server = createServer({ key, cert }, (socket) =>
    forward(
      socket.on("error", () => {}),
      box.server.url,
    ),
  );
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void server.close());
  const url = `https://127.0.0.1:${server.address().port}`;
  box.config("models.json", modelsFor(url));
  const [authority, other] = ["ca.pem", "other.pem"].map((file) => join(box.root, file));
  symlinkSync(authority, join(box.root, `${openssl("x509 -hash -noout -in ca.pem").trim()}.0`));
  return { ...box, url, authority, other };
}

describe("a gateway's authority", () => {
  test.skipIf(!CAN_MOUNT)("is trusted where the system's store has it", async () => {
    const box = await gateway();
    // In a mount namespace of its own, so that the machine's store stays as it is.
    const withStore = ["sh", "-c", `mount --bind "$0" ${DEBIAN_BUNDLE} && exec "$@"`, box.authority];
    const runner = [process.env.TEST_NODE ?? process.execPath, box.program, ...box.flags, TASK];

    expectCompleted(await box.exec([...withStore, ...runner], { node: "unshare", program: "-rm" }));
  });

  test.for([
    ["SSL_CERT_FILE", (box) => ({ SSL_CERT_FILE: box.authority })],
    ["CURL_CA_BUNDLE", (box) => ({ CURL_CA_BUNDLE: box.authority })],
    ["SSL_CERT_DIR", (box) => ({ SSL_CERT_DIR: box.root })],
    ["NODE_EXTRA_CA_CERTS", (box) => ({ NODE_EXTRA_CA_CERTS: box.authority, SSL_CERT_FILE: box.other })],
  ])("is trusted where %s names it", async ([, envFor]) => {
    const box = await gateway();

    expectCompleted(await box.run([TASK], { env: envFor(box) }));
  });

  test("is trusted through a proxy's tunnel", async () => {
    const box = await gateway();
    const proxy = await tcpServer((socket) =>
      socket.once("data", () => socket.write("HTTP/1.1 200 OK\r\n\r\n", () => forward(socket, box.url))),
    );

    expectCompleted(await box.run([TASK], { env: { SSL_CERT_FILE: box.authority, https_proxy: proxy.host } }));
    expect(proxy.sockets.length).toBeGreaterThan(0);
  });
});

describe("a bad certificate", () => {
  const atOnce = (cause) => ({ failure: "setup", cause: expect.stringMatching(cause), totals: { retries: 0 } });

  test.for(["openai-completions", "anthropic-messages"])("fails %s at once, and says what to set", async (api) => {
    const box = await gateway();
    box.config("models.json", modelsFor(box.url, {}, { api }));
    const run = await box.run([TASK], { env: { CURL_CA_BUNDLE: "missing.pem" } });

    expect(run.settled).toMatchObject(atOnce(/unable to verify.*SSL_CERT_FILE/));
    expect(run.stderr).toMatch(/warning: certificates could not be read .*missing\.pem/);
    expect(box.server.requests).toEqual([]);
  });

  test("says the same where the server is asked for its models", async () => {
    const box = await gateway();
    const run = await box.exec(["-p", "--base-url", box.url, TASK]);

    expect([run.code, run.lastError]).toEqual([1, expect.stringMatching(/unable to verify.*SSL_CERT_FILE/)]);
  });

  test("is one for another name, whoever signed it", async () => {
    const box = await gateway("DNS:other.invalid");
    const run = await box.run([TASK], { env: { SSL_CERT_FILE: box.authority } });

    expect(run.settled).toMatchObject(atOnce(/does not match.*base URL/));
  });
});

test("plain http loads no TLS, and reads no certificates", async () => {
  const box = await scenario({ script: [] });
  const watch = `process.on("exit", () => require("node:fs").writeFileSync("loaded", process.moduleLoadList.join()));`;
  const { env } = preloading(box, watch);
  const run = await box.run([TASK], { env: { ...env, SSL_CERT_FILE: "missing.pem" } });

  expectCompleted(run);
  expect(run.stderr).toBe("");
  expect(box.read("loaded")).toContain("NativeModule http,");
  expect(box.read("loaded")).not.toContain("NativeModule tls,");
});

test("a name is reached whose IPv4 address takes 300 ms to connect, and whose IPv6 address has no route", async () => {
  const box = await scenario({ script: [] });
  box.config("models.json", modelsFor(box.server.url.replace("127.0.0.1", "model.invalid")));
  // Below Node's choice among addresses, so that no packet goes to the second one.
  const distantNetwork = `
    const addresses = [{ address: "127.0.0.1", family: 4 }, { address: "::1", family: 6 }];
    require("node:dns").lookup = (...args) => process.nextTick(args.at(-1), null, addresses);
    const { prototype } = process.binding("tcp_wrap").TCP;
    const { connect, close } = prototype;
    prototype.connect = function (...args) { this.delay = setTimeout(() => connect.apply(this, args), 300); return 0; };
    prototype.close = function (...args) { clearTimeout(this.delay); return close.apply(this, args); };
    prototype.connect6 = () => -require("node:os").constants.errno.ENETUNREACH;`;

  expectCompleted(await box.run([TASK], preloading(box, distantNetwork)));
});
