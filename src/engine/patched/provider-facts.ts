export { markIncomplete } from "../../shapes/incomplete-arguments.ts";
