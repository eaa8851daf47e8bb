import { readFile } from "node:fs/promises";
import type { FastifyReply } from "fastify";
import { type Route, route } from "../http/route.ts";

const BUILT = new URL("../../console/", import.meta.url);
/** Nothing from elsewhere, and no script but the console's own, even if users' text did get into the page as markup. */
const POLICY = "default-src 'self'; img-src 'self' data:; base-uri 'none'; form-action 'self'; frame-ancestors 'none'";
const FILES = { "console.js": "text/javascript", "console.css": "text/css", "console.svg": "image/svg+xml" };

function send(reply: FastifyReply, file: string): Promise<Buffer> {
  reply.headers({ "content-security-policy": POLICY, "cache-control": "no-cache", "referrer-policy": "no-referrer" });
  return readFile(new URL(file, BUILT));
}

/** The console's files hold no data, so anyone may have them. Every path below it gets the one page. */
export const pageRoutes: Route[] = [
  ...["/", "/console", "/console/*"].map((path) =>
    route({
      method: "GET",
      path,
      summary: "The console",
      access: "anyone",
      response: "text/html; charset=utf-8",
      handle: ({ reply }) => send(reply, "index.html"),
    }),
  ),
  ...Object.entries(FILES).map(([file, type]) =>
    route({
      method: "GET",
      path: `/${file}`,
      summary: "A file of the console",
      access: "anyone",
      response: type,
      handle: ({ reply }) => send(reply, file),
    }),
  ),
];
