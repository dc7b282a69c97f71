/** Makes every client in the process connect where curl would: Node's own, and those inside the providers' SDKs. */
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { getDefaultAutoSelectFamilyAttemptTimeout, setDefaultAutoSelectFamilyAttemptTimeout } from "node:net";
import { delimiter, join } from "node:path";
import type { SecureContext, SecureContextOptions } from "node:tls";
import { warn } from "../output/streams.ts";
import { messageOf } from "../util/errors.ts";

/** Node drops each address of a name but the last after 250 ms, which a distant server needs. pi 1.11.0 allows this. */
const ADDRESS_TIMEOUT_MS = 2000;
/** Debian, Alpine and Arch; Fedora; SUSE; macOS and the BSDs. */
const SYSTEM_BUNDLES = [
  "/etc/ssl/certs/ca-certificates.crt",
  "/etc/pki/tls/certs/ca-bundle.crt",
  "/etc/ssl/ca-bundle.pem",
  "/etc/ssl/cert.pem",
];
/** The files that OpenSSL reads in a folder of certificates. */
const HASHED_NAME = /^[\da-f]{8}\.\d+$/;
/** What else a client may set in a context. Clients that agree in these share one, since each takes 30 ms to fill. */
const SETTINGS = ["ciphers", "ecdhCurve", "sigalgs", "minVersion", "maxVersion", "secureProtocol", "secureOptions"];

let trustsSystem = false;

function readOrWarn<T>(read: () => T[]): T[] {
  try {
    return read();
  } catch (error) {
    warn(`certificates could not be read (${messageOf(error)}); check CURL_CA_BUNDLE, SSL_CERT_FILE and SSL_CERT_DIR`);
    return [];
  }
}

function readAuthorities(): Buffer[] {
  const { CURL_CA_BUNDLE, SSL_CERT_FILE, SSL_CERT_DIR = "", NODE_EXTRA_CA_CERTS = "" } = process.env;
  const named = [CURL_CA_BUNDLE, SSL_CERT_FILE].flatMap((file) => file || []);
  const inFolders = SSL_CERT_DIR.split(delimiter)
    .filter(Boolean)
    .flatMap((folder) =>
      readOrWarn(() => readdirSync(folder).flatMap((name) => (HASHED_NAME.test(name) ? join(folder, name) : []))),
    );
  const bundles = named.length > 0 ? named : SYSTEM_BUNDLES.filter(existsSync).slice(0, 1);
  // Node 20 forgets its extra certificates in a context that is given others.
  const files = new Set([...bundles, ...inFolders, ...[NODE_EXTRA_CA_CERTS].filter(existsSync)]);
  return [...files].flatMap((file) => readOrWarn(() => [readFileSync(file)]));
}

/** Node 20 has no way to add to the default authorities but this one function, which every client calls. */
function trustSystem(): void {
  const tls: { createSecureContext(options?: SecureContextOptions): SecureContext } = require("node:tls");
  const create = tls.createSecureContext;
  const shared = new Map<string, SecureContext>();
  let authorities: Buffer[] | undefined;
  tls.createSecureContext = (options = {}) => {
    if (options.ca || options.cert || options.pfx || options.crl) return create(options);
    const key = JSON.stringify(options, SETTINGS);
    if (!shared.has(key)) {
      const secure = create(options);
      authorities ??= readAuthorities();
      for (const pem of authorities) secure.context.addCACert(pem);
      shared.set(key, secure);
    }
    return shared.get(key) as SecureContext;
  };
}

/** TLS is left unloaded where the address is plain http. */
export function prepareToConnect(address = ""): void {
  setDefaultAutoSelectFamilyAttemptTimeout(Math.max(ADDRESS_TIMEOUT_MS, getDefaultAutoSelectFamilyAttemptTimeout()));
  if (trustsSystem || address.startsWith("http:")) return;
  trustsSystem = true;
  trustSystem();
}
