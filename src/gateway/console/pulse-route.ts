import { PassThrough } from "node:stream";
import { HeddleError } from "../../model/errors.ts";
import { tokenOf } from "../auth/tokens.ts";
import { type Route, route } from "../http/route.ts";

/** How often an open stream's token is checked again, so that one that is revoked or has expired stops seeing. */
const CHECK_MS = 2000;

export const pulseRoute: Route = route({
  method: "GET",
  path: "/v1/pulse",
  summary: "The cluster at a glance, as server-sent events every few seconds",
  access: "reader",
  response: "text/event-stream",
  async handle({ cluster, request, reply }) {
    const stream = new PassThrough();
    stream.write(": open\n\n");
    const stop = cluster.pulse.listen((event, data) => {
      // A reader that has stopped reading misses pulses, and costs no memory.
      if (stream.writable && !stream.writableNeedDrain)
        stream.write(`event: ${event}\ndata: ${JSON.stringify(data)}\n\n`);
    });
    const timer = setInterval(() => {
      cluster.authentication.admitToken(tokenOf(request), "reader").catch((error) => {
        if (error instanceof HeddleError && error.code === "unauthenticated") stream.end();
      });
    }, CHECK_MS);
    stream.once("close", () => {
      stop();
      clearInterval(timer);
    });
    reply.header("cache-control", "no-store");
    return stream;
  },
});
