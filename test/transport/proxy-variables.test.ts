import { expect, test } from "vitest";
import { proxyFor } from "../../src/transport/proxy-variables.ts";

/** Only reads the variables: nothing is connected to. */
const chosen = (address, env) => proxyFor(new URL(address), env)?.href.replace(/\/$/, "");

test.for([
  ["http", { http_proxy: "a:3128" }, "http://a:3128"],
  ["http", { http_proxy: "me:word@[::1]:3128/" }, "http://me:word@[::1]:3128"],
  ["http", { http_proxy: "a" }, "http://a:1080"],
  ["http", { http_proxy: "http://a" }, "http://a:1080"],
  ["http", { http_proxy: "a:80" }, "http://a"],
  ["http", { http_proxy: "https://a" }, "https://a"],
  ["http", { http_proxy: "a:1", HTTP_PROXY: "b:2", ALL_PROXY: "c:3" }, "http://a:1"],
  ["http", { http_proxy: "", HTTP_PROXY: "b:2" }, undefined],
  ["http", { https_proxy: "a:1" }, undefined],
  ["https", { http_proxy: "a:1" }, undefined],
  ["https", { https_proxy: "", HTTPS_PROXY: "b:2" }, "http://b:2"],
  ["https", { http_proxy: "a:1", all_proxy: "socks5h://c" }, "socks5h://c:1080"],
  ["https", { http_proxy: "ftp://unused" }, undefined],
])("an %s address with %j", ([scheme, env, proxy]) => {
  expect(chosen(`${scheme}://model.test`, env)).toBe(proxy);
});

test.for([
  ["*", ["model.test", "127.0.0.1"], []],
  ["127.1.0.0/16, 127.2.0.1", ["127.1.2.3", "127.2.0.1:8000"], ["127.0.0.1", "127.2.0.10", "[::1]", "model.test"]],
  ["::1", ["[::1]:8000", "[0:0::1]"], ["[::2]", "127.0.0.1"]],
  ["[::1]:8000 fd00::/8", ["[::1]:8000", "[fd12::1]"], ["[::1]:8001", "[fe00::1]"]],
  ["Model.Test", ["model.test", "a.model.test:81", "model.test."], ["mymodel.test", "model.test.example"]],
  [".a.test,*.b.test,c.test.", ["a.test", "x.a.test", "x.b.test", "c.test"], ["d.test"]],
  ["model.test:80", ["model.test"], ["model.test:81"]],
  [",0.1,127.0.0.0/33,127.0.0.0/x,.,", [], ["127.0.0.1", "model.test"]],
])("NO_PROXY=%s", ([list, direct, proxied]) => {
  const isDirect = (host) => !chosen(`http://${host}`, { http_proxy: "a:1", NO_PROXY: list });
  expect([...direct, ...proxied].filter(isDirect)).toEqual(direct);
});
