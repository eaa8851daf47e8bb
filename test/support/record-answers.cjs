// Preloaded into a cluster's processes. A gateway appends each distinct answer to a file, for openapi-check.ts.
const { hash } = require("node:crypto");
const { subscribe } = require("node:diagnostics_channel");
const { appendFileSync } = require("node:fs");

const seen = new Set();

function record(answer) {
  const line = JSON.stringify(answer);
  const digest = hash("sha1", line);
  if (!seen.has(digest)) appendFileSync(process.env.HEDDLE_TEST_ANSWERS, `${line}\n`);
  seen.add(digest);
}

/** Records each event as it is written. A second reader of the stream would change how it flows. */
function recordEvents(answer, response) {
  const write = response.write.bind(response);
  let unfinished = "";
  response.write = (chunk, ...rest) => {
    const events = (unfinished + chunk).split("\n\n");
    unfinished = events.pop();
    for (const body of events) record({ ...answer, body });
    return write(chunk, ...rest);
  };
}

subscribe("fastify.initialization", ({ fastify }) => {
  fastify.addHook("onSend", (request, reply, payload, done) => {
    const type = String(reply.getHeader("content-type") ?? "").split(";")[0];
    const answer = { method: request.method, route: request.routeOptions.url, status: reply.statusCode, type };
    if (type === "text/event-stream") recordEvents(answer, reply.raw);
    else record({ ...answer, body: type === "application/json" ? String(payload ?? "") : undefined });
    done();
  });
});
