import { initTheme } from "earendil-dist/modes/interactive/theme/theme.js";

export * from "earendil-dist/modes/interactive/theme/theme.js";

// pi does this on every start. Here it waits until something asks for a colour.
initTheme();
