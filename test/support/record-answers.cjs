// Preloaded into a cluster's processes. A gateway appends each distinct answer to a file, for openapi-check.ts.
const { hash } = require("node:crypto");
const { subscribe } = require("node:diagnostics_channel");
const { appendFileSync } = require("node:fs");

const seen = new Set();

subscribe("fastify.initialization", ({ fastify }) => {
  fastify.addHook("onSend", (request, reply, payload, done) => {
    const type = String(reply.getHeader("content-type") ?? "").split(";")[0];
    const line = JSON.stringify({
      method: request.method,
      route: request.routeOptions.url,
      status: reply.statusCode,
      type,
      body: type === "application/json" && payload ? String(payload) : undefined,
    });
    const digest = hash("sha1", line);
    if (!seen.has(digest)) appendFileSync(process.env.HEDDLE_TEST_ANSWERS, `${line}\n`);
    seen.add(digest);
    done();
  });
});
