import { PassThrough } from "node:stream";
import type { FastifyReply, FastifyRequest } from "fastify";
import type { consoleOperations } from "../../api/console.ts";
import { HeddleError } from "../../model/errors.ts";
import { type Authenticator, CONSOLE_HEADER, identify, noToken, TOKEN_COOKIE } from "../auth/authenticators.ts";
import type { Tokens } from "../auth/tokens.ts";
import type { Handlers } from "../http/route.ts";
import type { PulseFeed } from "../metrics/pulse-feed.ts";

const SESSION_MS = 12 * 3_600_000;
/** How often an open stream's token is checked again, so that one that is revoked or has expired stops seeing. */
const CHECK_MS = 2000;
/** Nothing from elsewhere, and no script but the console's own, even if users' text did get into the page as markup. */
const POLICY = "default-src 'self'; img-src 'self' data:; base-uri 'none'; form-action 'self'; frame-ancestors 'none'";

export function consoleHandlers(
  tokens: Tokens,
  users: Authenticator[],
  pulse: PulseFeed,
): Handlers<typeof consoleOperations> {
  return {
    async getSession({ request }) {
      try {
        return { principal: (await identify(users, request)).principal };
      } catch (error) {
        if (isUnauthenticated(error)) return {};
        throw error;
      }
    },

    async signIn({ body, request, reply }) {
      const token = body.code === undefined ? body.token : await tokens.redeem(body.code, SESSION_MS);
      if (token === undefined) throw noToken();
      const principal = await tokens.holderOf(token);
      setSessionCookie(request, reply, token, SESSION_MS);
      return { principal };
    },

    async signOut({ request, reply }) {
      setSessionCookie(request, reply, "", 0);
      return {};
    },

    async streamPulse({ request, reply }) {
      const stream = new PassThrough();
      stream.write(": open\n\n");
      const stop = pulse.listen((event, data) => {
        // A reader that has stopped reading misses pulses, and costs no memory.
        if (stream.writable && !stream.writableNeedDrain)
          stream.write(`event: ${event}\ndata: ${JSON.stringify(data)}\n\n`);
      });
      const timer = setInterval(() => {
        identify(users, request).catch((error) => {
          if (isUnauthenticated(error)) stream.end();
        });
      }, CHECK_MS);
      stream.once("close", () => {
        stop();
        clearInterval(timer);
      });
      reply.header("cache-control", "no-store");
      return stream;
    },

    getHome: async ({ reply }) => sendFile(reply, "index.html"),
    getConsole: async ({ reply }) => sendFile(reply, "index.html"),
    getConsolePage: async ({ reply }) => sendFile(reply, "index.html"),
    getConsoleScript: async ({ reply }) => sendFile(reply, "console.js"),
    getConsoleStyle: async ({ reply }) => sendFile(reply, "console.css"),
    getConsoleIcon: async ({ reply }) => sendFile(reply, "console.svg"),
  };
}

function isUnauthenticated(error: unknown): boolean {
  return error instanceof HeddleError && error.code === "unauthenticated";
}

/** Scripts cannot read it, and no request from another site carries it. */
function setSessionCookie(request: FastifyRequest, reply: FastifyReply, token: string, lifetimeMs: number): void {
  if (request.headers[CONSOLE_HEADER] === undefined) {
    throw new HeddleError("forbidden", "only the console signs in and out; programs send their token as a bearer");
  }
  const secure = request.protocol === "https" || request.headers["x-forwarded-proto"] === "https";
  reply.setCookie(TOKEN_COOKIE, token, {
    path: "/",
    httpOnly: true,
    sameSite: "strict",
    maxAge: lifetimeMs / 1000,
    secure,
  });
}

function sendFile(reply: FastifyReply, file: string): FastifyReply {
  reply.headers({ "content-security-policy": POLICY, "cache-control": "no-cache", "referrer-policy": "no-referrer" });
  // Always the whole file, under the media type that its operation declares.
  return reply.sendFile(file, { contentType: false, acceptRanges: false, etag: false, lastModified: false });
}
