/** pi passes over a package that it cannot find or install, and the run would then measure another agent. */
import { messageOf } from "../../util/errors.ts";

const OFFLINE =
  "it is not installed in that version, and the run is offline; install it first, or run without --offline";

const problems = new WeakMap<object, string>();

/** Returns pi's word for "not installed". */
export function note(packageManager: object, source: string, why: unknown = OFFLINE): false {
  problems.set(packageManager, `The package ${source} is missing: ${messageOf(why)}`);
  return false;
}

export const missingPackageOf = (resourceLoader: object): string | undefined =>
  problems.get(Reflect.get(resourceLoader, "packageManager"));
