/** The report as one page that needs no other file. */
import script from "browser:./page/main.ts";
import pageStyle from "text:./page/style.css";
import { createHash } from "node:crypto";
import { existsSync, writeFileSync } from "node:fs";
import chartStyle from "text:uplot/dist/uPlot.min.css";
import chartLicence from "text:uplot/LICENSE";
import type { Report } from "../shapes/report.ts";
import { messageOf, UsageError } from "../util/errors.ts";
import { jsonInScript } from "./text/escape.ts";

function renderPage(report: Report): string {
  const scriptHash = createHash("sha256").update(script).digest("base64");
  return `<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'; script-src 'sha256-${scriptHash}'">
<title>pi-headless report</title>
<style>${chartStyle}${pageStyle}</style>
</head>
<body>
<noscript>This page needs JavaScript. Without --html, pi-headless prints the same table.</noscript>
<script type="application/json" id="report">${jsonInScript(report)}</script>
<script>${script}</script>
<!-- The charts are drawn by uPlot.

${chartLicence}
-->
</body>
</html>
`;
}

/** In `--html a.jsonl b.jsonl` the page's name was forgotten, and the transcript must not take its place. */
export function checkPagePath(file: string): void {
  if (existsSync(file) && !/\.html?$/i.test(file)) {
    throw new UsageError(`--html would overwrite ${file}. Name a new file, or one that ends in .html`);
  }
}

export function writePage(file: string, report: Report): void {
  const page = renderPage(report);
  try {
    writeFileSync(file, page);
  } catch (error) {
    throw new UsageError(`--html cannot write ${file}: ${messageOf(error)}`);
  }
}
