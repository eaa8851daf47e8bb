import { type FastifyError, type FastifyInstance, type FastifyReply, fastify } from "fastify";
import { fromXml } from "../../compat/yarn/rest/formats.ts";
import { refuse as refuseAsYarn } from "../../compat/yarn/rest/resource.ts";
import { RpcError } from "../../compat/yarn/rpc/exceptions.ts";
import { type ErrorCode, HeddleError } from "../../model/errors.ts";
import { isFailedCommit } from "../../runtime/embedded/failed-commits.ts";
import type { Log } from "../../runtime/ports.ts";
import { MasterKeys } from "../auth/master-keys.ts";
import type { ClusterAccess } from "../cluster/cluster-access.ts";
import { ROUTES } from "../routes/index.ts";
import { Connections } from "./connections.ts";
import { LARGEST_ANONYMOUS_BODY_BYTES, type Limits, Throttle, Throttled } from "./limits.ts";
import type { Route } from "./route.ts";
import { serveRoute } from "./serve-route.ts";

declare module "fastify" {
  interface FastifyContextConfig {
    route?: Route;
  }
}

/** For a whole request to arrive. Uploads count too, so it is generous. */
const REQUEST_MS = 30 * 60_000;
/** A connection on which nothing moves for this long is closed. The longest poll takes half of it. */
const STALLED_MS = 120_000;
const STATUS: Record<ErrorCode, number> = {
  invalid: 400,
  unauthenticated: 401,
  forbidden: 403,
  "not-found": 404,
  conflict: 409,
  limit: 429,
  unavailable: 503,
};

/** `quota` tells a client that a short wait will not lift the limit. */
function refuse(reply: FastifyReply, status: number, code: string, message: string, quota?: true): void {
  const own =
    reply.request.routeOptions?.config?.route?.refuse ??
    (reply.request.url.startsWith("/ws/") ? refuseAsYarn : undefined);
  if (status === 429 || status === 503) reply.header("retry-after", 1);
  if (own) own(reply, status, message);
  else reply.code(status).type("application/json").send({ error: { code, message, quota } });
}

/** Zod does the validating, so fastify need not load its own compilers. */
function unused(): never {
  throw new Error("routes carry no fastify schemas");
}

/** How a plug-in's requests and refusals differ from Heddle's. */
export interface Dialect {
  /** A request below it that matches no route is refused with `refuse`. */
  pathPrefix: string;
  refuse(reply: FastifyReply, status: number, message: string): void;
  /** The media types of the bodies that `parseBody` reads. */
  bodyTypes: string[];
  parseBody(text: string): Promise<unknown>;
  /** Whether an error of the plug-in's own is the caller's fault. */
  isBadRequest(error: unknown): boolean;
}

export interface ServerSettings {
  limits: Limits;
  openReading?: boolean;
  /** In PEM. */
  tls?: { cert: string; key: string };
}

export function createServer(
  cluster: ClusterAccess,
  { limits, tls, openReading }: ServerSettings,
  log: Log,
): FastifyInstance {
  const server = fastify({
    bodyLimit: LARGEST_ANONYMOUS_BODY_BYTES,
    https: tls ?? null,
    requestTimeout: REQUEST_MS,
    connectionTimeout: STALLED_MS,
    forceCloseConnections: true,
    schemaController: { compilersFactory: { buildValidator: unused, buildSerializer: unused } },
    frameworkErrors: (error, _, reply) => refuse(reply, 400, "invalid", error.message),
  });
  server.addContentTypeParser(
    ["application/xml", "text/xml"],
    { parseAs: "string" },
    async (_: unknown, text: string) => fromXml(text),
  );
  // Left as a stream, since an upload can be larger than memory.
  server.addContentTypeParser("application/octet-stream", (_, stream, done) => done(null, stream));
  // Many clients name a content type on every request, also on those without a body.
  const parseJson = server.getDefaultJsonParser("error", "error");
  server.addContentTypeParser("application/json", { parseAs: "string" }, (request, text: string, done) =>
    text === "" ? done(null) : parseJson(request, text, done),
  );
  server.setErrorHandler((error: FastifyError, request, reply) => {
    if (error instanceof HeddleError) {
      const isQuota = error.code === "limit" && !(error instanceof Throttled);
      return refuse(reply, STATUS[error.code], error.code, error.message, isQuota || undefined);
    }
    if (error.code === "FST_ERR_CTP_BODY_TOO_LARGE") {
      const { bodyLimit } = request.routeOptions;
      const limit = bodyLimit < 2 ** 20 ? `${bodyLimit / 1024} KiB` : `${bodyLimit / 2 ** 20} MiB`;
      return refuse(reply, 413, "invalid", `the request is larger than ${limit}, which is the limit`);
    }
    if (error.statusCode && error.statusCode < 500) return refuse(reply, error.statusCode, "invalid", error.message);
    // What translates YARN's records refuses in the terms of its RPC.
    if (error instanceof RpcError) return refuse(reply, 400, "invalid", error.message);
    if (isFailedCommit(error) || error.code === "ENOSPC") {
      return refuse(
        reply,
        503,
        "unavailable",
        "the gateway cannot write to its disk, which may be full; free some space",
      );
    }
    if (error.name === "NatsError") {
      return refuse(reply, 503, "unavailable", `the cluster's store is unavailable: ${error.message}`);
    }
    log.error({ route: request.routeOptions.url, err: error }, "a request failed");
    refuse(reply, 500, "internal", `the gateway failed: ${error.message}`);
  });
  server.setNotFoundHandler((request, reply) => {
    refuse(reply, 404, "not-found", `there is no ${request.method} ${request.url}; /v1/openapi.json lists the routes`);
  });
  server.addHook("onRequest", (_, reply, done) => {
    reply.header("x-content-type-options", "nosniff");
    done();
  });
  const guards = {
    throttle: new Throttle(limits),
    connections: new Connections(server.server, limits.anonymousConnections),
    masterKeys: new MasterKeys(cluster),
  };
  for (const route of ROUTES) {
    serveRoute(server, openReading && route.mayBeOpen ? { ...route, access: "anyone" } : route, cluster, guards);
  }
  return server;
}
