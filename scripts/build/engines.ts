import { BUNDLING as EARENDIL } from "../../src/engine/earendil/bundling.ts";
import { BUNDLING as MARIOZECHNER } from "../../src/engine/mariozechner/bundling.ts";

export const ENGINES = [MARIOZECHNER, EARENDIL];
