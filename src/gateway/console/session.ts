import type { FastifyReply, FastifyRequest } from "fastify";
import { z } from "zod";
import { HeddleError } from "../../model/errors.ts";
import { CONSOLE_HEADER, TOKEN_COOKIE, tokenOf } from "../auth/tokens.ts";
import { type Route, route } from "../http/route.ts";

const SESSION_MS = 12 * 3_600_000;

const principalSchema = z.object({ user: z.string(), groups: z.array(z.string()), role: z.string() });
const sessionSchema = z.object({ principal: principalSchema.optional() });

/** Scripts cannot read it, and no request from another site carries it. */
function setCookie(request: FastifyRequest, reply: FastifyReply, token: string): void {
  if (request.headers[CONSOLE_HEADER] === undefined) {
    throw new HeddleError("forbidden", "only the console signs in and out; programs send their token as a bearer");
  }
  const isSecure = request.protocol === "https" || request.headers["x-forwarded-proto"] === "https";
  const life = `Max-Age=${token === "" ? 0 : SESSION_MS / 1000}`;
  reply.header(
    "set-cookie",
    `${TOKEN_COOKIE}=${encodeURIComponent(token)}; Path=/; HttpOnly; SameSite=Strict; ${life}${isSecure ? "; Secure" : ""}`,
  );
}

export const sessionRoutes: Route[] = [
  route({
    method: "GET",
    path: "/v1/session",
    summary: "Who is signed in to the console, if anyone",
    access: "anyone",
    response: sessionSchema,
    handle: async ({ cluster, request }) => ({
      principal: await cluster.authentication.admitToken(tokenOf(request), "reader").catch((error) => {
        if (error instanceof HeddleError && error.code === "unauthenticated") return undefined;
        throw error;
      }),
    }),
  }),
  route({
    method: "POST",
    path: "/v1/session",
    summary: "Sign in to the console, with a token or with the code of a link",
    access: "anyone",
    body: z.strictObject({ token: z.string().max(1024).optional(), code: z.string().max(1024).optional() }),
    response: sessionSchema,
    async handle({ cluster: { authentication }, body, request, reply }) {
      const token = body.code === undefined ? body.token : await authentication.redeem(body.code, SESSION_MS);
      const principal = await authentication.admitToken(token, "reader");
      setCookie(request, reply, token ?? "");
      return { principal };
    },
  }),
  route({
    method: "DELETE",
    path: "/v1/session",
    summary: "Sign out of the console",
    access: "anyone",
    response: sessionSchema,
    async handle({ request, reply }) {
      setCookie(request, reply, "");
      return {};
    },
  }),
];
