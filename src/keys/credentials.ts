/** Tells the credentials in a configuration from its other values, which must stay readable wherever they turn up. */

const CREDENTIAL_WORD =
  /^(?:\w*(?:apikey|token|secret|password|passwd)|key|pass|pwd|passphrase|credentials?|auth|authorization|bearer|cookie|pat|sig|signature)$/;
/** As the last word of a name, it says that the value is about a credential or identifies a thing: TOKEN_FILE, PROJECT_ID. */
const SETTING_WORD =
  /^(?:id|ids|name|user|username|region|bucket|host|port|url|uri|endpoint|file|path|dir|mode|type|method|provider|scopes?|header|limit|budget|ttl|version|sha|commit|ref|hash|digest|arn|model)$/;
const SCHEME = /^(?:Bearer|Basic|Token) +/i;
const UUID = /^[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}$/i;
const URL_LOGIN = /\b[a-z][\w+.-]{0,30}:\/\/([^\s/:@]*)(?::([^\s/]*))?@[^\s"']*/gi;
/** `name=value` in a query, a connection string or a flag, and `Name: value` or `"name": "value"`. */
const NAMED_VALUE =
  /(?<![\w.-])([\w.-]+)(?:=|: +|": *)(?:"([^"]*)"|'([^']*)'|((?:(?:Bearer|Basic|Token) +)?[^\s;&=]+=*(?![^\s;&])))/gi;

const wordsOf = (name: string): string[] =>
  name
    .replace(/([a-z])([A-Z])/g, "$1 $2")
    .toLowerCase()
    .match(/[a-z]+/g) ?? [];

const count = (text: string, pattern: RegExp): number => text.match(pattern)?.length ?? 0;

/** Generated text has long numbers, or switches between letters, digits and cases far more often than a name does. */
export const looksRandom = (value: string): boolean =>
  UUID.test(value) ||
  /\d{10}/.test(value) ||
  (value.match(/[a-z\d]{8,}/gi) ?? []).some(
    (run) => count(run, /[a-z](?=\d)|\d(?=[a-z])/gi) >= 3 || count(run, /[a-z][A-Z]/g) >= Math.max(6, run.length / 5),
  );

function isCredential(name: string, value: string): boolean {
  const words = wordsOf(name);
  if (SETTING_WORD.test(words.at(-1) ?? "")) return false;
  return words.some((word) => CREDENTIAL_WORD.test(word)) || (/^[\w+/=.~-]+$/.test(value) && looksRandom(value));
}

/** A login without a password is a token. A short password is recognised only within its address. */
function* loginsIn(text: string): Generator<string> {
  for (const [address, user = "", password] of text.matchAll(URL_LOGIN)) {
    if (looksRandom(user)) yield user;
    if (password) yield* [password, new URLSearchParams(`x=${password}`).get("x") ?? password, address];
  }
}

/** A service that has no other place for its key puts it in the address. */
const pathKeysIn = (text: string): string[] =>
  /^https?:\/\/\S+$/.test(text) ? (text.split(/[?#]/)[0] ?? "").split("/").slice(3).filter(looksRandom) : [];

/** The whole value, if its name or its form is a credential's, and those that stand inside it. `name` may be empty. */
export function credentialsIn(name: string, value: string): string[] {
  const token = value.replace(SCHEME, "");
  const inside = [...value.matchAll(NAMED_VALUE)].flatMap(([, key = "", ...forms]) => {
    const inner = forms.find((form) => form !== undefined) ?? "";
    return isCredential(key, inner) ? inner.replace(SCHEME, "") : [];
  });
  const isWhole = isCredential(name, token) || (token !== value && looksRandom(token));
  return [...(isWhole ? [token] : []), ...inside, ...loginsIn(value)];
}

/** As `credentialsIn`, for an address that is called, and so may be all the proof that the server asks for. */
export const credentialsInAddress = (url: string): string[] => [...credentialsIn("url", url), ...pathKeysIn(url)];
