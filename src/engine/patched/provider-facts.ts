import { currentScope } from "../../transport/scope.ts";

export { markIncomplete } from "../../shapes/incomplete-arguments.ts";

/** In an attempt of ours, a stream that ends without a finish reason is the runner's to judge. */
export const isJudgedByRunner = (): boolean => currentScope()?.takesEncodedBody === true;
