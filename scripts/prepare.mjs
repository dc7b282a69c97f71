// npm runs this when the package is installed from a git URL or packed. Plain JavaScript: it runs before tsx exists.
import { execFileSync } from "node:child_process";
import { existsSync } from "node:fs";

const npm = (...args) => execFileSync("npm", args, { stdio: ["ignore", 2, 2] });

// Under `npm install -g`, npm leaves the clone without the build tools.
if (!existsSync("node_modules/esbuild"))
  npm("ci", "--global=false", "--prefix", ".", "--include=dev", "--ignore-scripts");
npm("run", "--global=false", "--prefix", ".", "--silent", "build");
