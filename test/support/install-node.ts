export { install as setup } from "../../bench/runners.ts";
