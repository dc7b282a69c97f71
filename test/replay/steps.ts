/** Steps of a scripted model for the properties of rebuilt requests. Each gives the replies of one turn. */
import { between, sample } from "../../scripts/scripted/samples.ts";
import { call } from "../support/sandbox.ts";

export const read = (random) => ({ name: "read", args: { path: `${between(random, 0, 5)}.txt` } });
export const words = (random, size) => sample("prose", size, between(random, 0, 999));

/** Between them they bring about prunes, clips and compactions. */
export const WORK = [
  (random) => [{ calls: [read(random)] }],
  (random) => [{ calls: [read(random), read(random)], thinking: words(random, 900) }],
  (random) => [{ calls: [read(random)], text: words(random, 7000) }],
  (random) => [call("write", { path: "out.txt", content: words(random, 3000) })],
  () => [call("read", { path: "huge.txt" })],
];

export const NUDGED = [
  (random) => [{ text: "" }, { text: "" }, { calls: [read(random)] }],
  (random) => [{ text: words(random, 200), finish: "length" }, { calls: [read(random)] }],
];

export const retried = (random) => [
  { status: 503, body: { error: { message: "Loading model" } } },
  { calls: [read(random)] },
];
