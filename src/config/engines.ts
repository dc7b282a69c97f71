/** The two releases of pi, and the value of `--engine`. */
import manifest from "../../package.json" with { type: "json" };

export const OLDER_PI = manifest.devDependencies["@mariozechner/pi-coding-agent"];
export const NEWER_PI = manifest.devDependencies["@earendil-works/pi-coding-agent"];

export const ENGINE = {
  label: `${OLDER_PI}|${NEWER_PI}|latest`,
  expected: `${OLDER_PI}, ${NEWER_PI} or latest`,
  parse: (text: string): string | undefined =>
    text === OLDER_PI ? OLDER_PI : /^(latest|1(\.(\d+|x)){1,2})$/.test(text) ? NEWER_PI : undefined,
};
