const { writeSync } = require("node:fs");
const { createServer } = require("node:http");

// Like most servers it logs each request, and so it dies if its output leads to a closed pipe.
createServer((request, response) => {
  writeSync(1, `${request.method} ${request.url}\n`);
  response.end([...request.url.slice(1)].reverse().join(""));
}).listen(8080, "127.0.0.1");
