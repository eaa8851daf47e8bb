import type { FastifyInstance, FastifyReply, FastifyRequest } from "fastify";
import { jobParams } from "../../api/fields.ts";
import { parseWith } from "../../formats/text/schema.ts";
import { HeddleError } from "../../model/errors.ts";
import type { Principal } from "../../model/job.ts";
import { type MasterKeys, masterKeyOf } from "../auth/master-keys.ts";
import { checkRole, tokenIdOf, tokenOf } from "../auth/tokens.ts";
import type { ClusterAccess } from "../cluster/cluster-access.ts";
import type { Connections } from "./connections.ts";
import { countAnswer, countBody } from "./held-bytes.ts";
import {
  type Claim,
  checkNesting,
  LARGEST_ANONYMOUS_BODY_BYTES,
  LARGEST_BODY_BYTES,
  type Sender,
  type Throttle,
} from "./limits.ts";
import type { Route } from "./route.ts";

declare module "fastify" {
  interface FastifyRequest {
    principal: Principal;
    /** Absent for a caller without a token or a key, whom only `Connections` bounds. */
    claim?: Claim;
  }
}

/** What all routes of a gateway share in order to bound their callers. */
export interface Guards {
  throttle: Throttle;
  connections: Connections;
  masterKeys: MasterKeys;
}

/** Fields that may hold a secret, or be large, stay out of the audit log. */
const UNAUDITED = /^(env|environment|command|commands|script|token|tokens|credentials|secret|password|text|content)$/i;

/** Takes every request to a route through the same steps: who asks, limits, validation, ownership, and the audit log. */
export function serveRoute(server: FastifyInstance, route: Route, cluster: ClusterAccess, guards: Guards): void {
  const { throttle, connections, masterKeys } = guards;
  const isAnonymous = route.access === "anyone" && !route.forMasters;
  const changes = route.method !== "GET";

  async function admit(request: FastifyRequest, reply: FastifyReply): Promise<void> {
    const token = tokenOf(request);
    request.principal = await cluster.authentication.admitToken(token, route.access === "anyone" ? "anyone" : "reader");
    if (isAnonymous) return;
    const sender = route.forMasters ? await masterOf(request) : senderOf(request.principal);
    request.claim = throttle.enter(sender, performance.now());
    connections.identify(request.raw, reply.raw, request.claim.release);
    try {
      checkRole(request.principal, route.access);
    } catch (error) {
      if (changes) audit(request, outcomeOf(error));
      throw error;
    }
  }

  async function masterOf(request: FastifyRequest): Promise<Sender> {
    const key = masterKeyOf(request);
    return { kind: "master", user: await masterKeys.userOf(parseWith(jobParams, request.params).id, key) };
  }

  async function handle(request: FastifyRequest, reply: FastifyReply): Promise<unknown> {
    if (route.body) checkNesting(request.body);
    const params = route.params && parseWith(route.params, request.params);
    const query = route.query && parseWith(route.query, request.query);
    let { principal } = request;
    if (route.access === "owner") {
      principal = await cluster.authorize(parseWith(jobParams, params).id, principal, changes ? "change" : "read");
    }
    const body = route.body && parseWith(route.body, request.body);
    reply.code(route.status ?? 200);
    if (typeof route.response === "string") reply.type(route.response);
    return route.handle({ params, query, body, principal, cluster, request, reply });
  }

  async function handleChange(request: FastifyRequest, reply: FastifyReply): Promise<unknown> {
    const result = await handle(request, reply).catch((error) => {
      audit(request, outcomeOf(error));
      throw error;
    });
    audit(request, "done", result);
    // What users do to jobs is in the history too, so only an administrator's change waits for its entry.
    if (route.access === "administrator") await cluster.audit.flush();
    return result;
  }

  function audit(request: FastifyRequest, outcome: string, result?: unknown): void {
    if (route.access === "anyone") return;
    const id = typeof result === "object" && result !== null && "id" in result ? result.id : undefined;
    const asked = route.body && request.body !== null && typeof request.body === "object" ? request.body : {};
    const fields = Object.entries({ ...(Array.isArray(asked) ? {} : asked), id }).filter(
      ([name, value]) => value !== undefined && !UNAUDITED.test(name) && isPlain(value),
    );
    cluster.audit.record({
      user: request.principal.user,
      token: tokenIdOf(tokenOf(request)),
      address: request.ip,
      action: `${request.method} ${request.url.replace(/(heddle_[0-9a-f]{16})_[0-9a-f]+/g, "$1")}`,
      details: fields.length > 0 ? JSON.stringify(Object.fromEntries(fields)) : undefined,
      outcome,
    });
  }

  // Admitted before the body is read, so that a stranger costs no more than a header.
  server.route({
    method: route.method,
    url: route.path,
    config: { route },
    bodyLimit: isAnonymous ? LARGEST_ANONYMOUS_BODY_BYTES : LARGEST_BODY_BYTES,
    onRequest: admit,
    preParsing: (request, _, body, done) =>
      done(null, changes && request.claim ? countBody(request, body, request.claim) : body),
    onSend: (request, reply, answer, done) => {
      if (request.claim) countAnswer(request, reply, answer, request.claim);
      done();
    },
    handler: changes ? handleChange : handle,
  });
}

function senderOf({ user, role }: Principal): Sender {
  return { user, kind: role === "administrator" ? "administrator" : "user" };
}

function isPlain(value: unknown): boolean {
  return Array.isArray(value) ? value.every((item) => typeof item !== "object") : typeof value !== "object";
}

function outcomeOf(error: unknown): string {
  return error instanceof HeddleError ? error.code : "failed";
}
