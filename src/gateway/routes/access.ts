import { z } from "zod";
import { timeSchema, userName, whole } from "../../api/fields.ts";
import { HeddleError } from "../../model/errors.ts";
import { type Route, route } from "../http/route.ts";

const LONGEST_LIFETIME_MS = 100 * 365 * 86_400_000;
const roleSchema = z.enum(["reader", "user", "administrator"]);
const principalSchema = z.object({ user: z.string(), groups: z.array(z.string()), role: roleSchema });
const tokenSchema = principalSchema.extend({
  id: z.string(),
  note: z.string().optional(),
  createdBy: z.string(),
  createdAt: timeSchema,
  expiresAt: timeSchema.optional(),
});
const tokenRequestSchema = z.strictObject({
  user: userName,
  groups: z.array(userName).max(1000).default([]),
  role: roleSchema.default("user"),
  lifetimeMs: z.int().min(1).max(LONGEST_LIFETIME_MS).optional().describe("Without it, it lasts until revoked."),
  note: z.string().max(256).optional(),
});
const hadoopTokenRequestSchema = tokenRequestSchema.extend({
  addresses: z
    .array(z.string().regex(/^[^\s,]+:\d+$/))
    .min(1)
    .max(100)
    .describe("Each gateway's RPC address, as IP:PORT."),
});
const auditSchema = z.object({
  at: timeSchema,
  user: z.string(),
  token: z.string().optional(),
  address: z.string().optional(),
  action: z.string(),
  details: z.string().optional(),
  outcome: z.string(),
});

export const accessRoutes: Route[] = [
  route({
    method: "GET",
    path: "/v1/whoami",
    summary: "The user, groups and role of the token",
    access: "reader",
    response: principalSchema,
    handle: async ({ principal }) => principal,
  }),
  route({
    method: "POST",
    path: "/v1/tokens",
    summary: "Make a token. The answer holds the only copy of it",
    access: "administrator",
    body: tokenRequestSchema,
    status: 201,
    response: tokenSchema.extend({ token: z.string() }),
    handle: ({ cluster, body, principal }) => cluster.authentication.issue(body, principal),
  }),
  route({
    method: "POST",
    path: "/v1/tokens/hadoop",
    summary: "Make a token for Hadoop's clients. The answer holds the only copy of it",
    access: "administrator",
    body: hadoopTokenRequestSchema,
    status: 201,
    response: tokenSchema.extend({ file: z.string().describe("For HADOOP_TOKEN_FILE_LOCATION, in base64.") }),
    handle: async ({ cluster, body, principal }) =>
      (await import("../../compat/yarn/user-token.ts")).issueUserToken(cluster, body, principal),
  }),
  route({
    method: "GET",
    path: "/v1/tokens",
    summary: "List tokens, without their secrets: one's own, or anyone's for an administrator",
    access: "reader",
    query: z.object({ user: z.string().optional() }),
    response: z.object({ tokens: z.array(tokenSchema) }),
    handle({ cluster, query, principal }) {
      const isAdministrator = principal.role === "administrator";
      if (!isAdministrator && (query.user ?? principal.user) !== principal.user) {
        throw new HeddleError("forbidden", "only an administrator may list another user's tokens");
      }
      return cluster.caller.ask("control", "tokens.list", isAdministrator ? query : { user: principal.user });
    },
  }),
  route({
    method: "DELETE",
    path: "/v1/tokens/:token",
    summary: "Revoke a token by its id: one's own, or anyone's for an administrator",
    access: "user",
    params: z.object({ token: z.string().regex(/^[0-9a-f]{16}$/, "an id is 16 hex digits; see heddle token list") }),
    response: z.object({ revoked: z.string() }),
    async handle({ cluster, params: { token }, principal }) {
      await cluster.authentication.revoke(token, principal);
      return { revoked: token };
    },
  }),
  route({
    method: "GET",
    path: "/v1/audit",
    summary: "Who changed what, newest first",
    access: "administrator",
    query: z.object({
      user: z.string().optional(),
      since: whole(0).optional().describe("Milliseconds since 1970."),
      containers: z.stringbool().optional().describe("Also the grant and release of each container that has ended."),
      limit: whole(1, 10_000).default(100),
    }),
    response: z.object({ entries: z.array(auditSchema) }),
    async handle({ cluster, query }) {
      const userOf = async (job: number): Promise<string> =>
        (await cluster.job(job).catch(() => undefined))?.user ?? "";
      return { entries: await cluster.audit.search(query, userOf) };
    },
  }),
];
