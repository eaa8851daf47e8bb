import type { FastifyReply, FastifyRequest } from "fastify";
import type { z } from "zod";
import type { Principal } from "../../model/job.ts";
import type { ClusterAccess } from "../cluster/cluster-access.ts";

/** The least role that may use a route. `owner` is a user who owns the job `:id`, or administers it or its queue. */
export type Access = "anyone" | "owner" | Principal["role"];

interface Input<Params, Query, Body> {
  params: Params;
  query: Query;
  body: Body;
  principal: Principal;
  cluster: ClusterAccess;
  request: FastifyRequest;
  reply: FastifyReply;
}

/** One operation of the API. Its validation, its types and its part of the OpenAPI document all come from this. */
export interface Route<Params = unknown, Query = unknown, Body = unknown, Result = unknown> {
  method: "GET" | "POST" | "PUT" | "PATCH" | "DELETE";
  /** With parameters as `:name`. */
  path: string;
  summary: string;
  access: Access;
  /** A gateway with open reading serves it without a token. */
  mayBeOpen?: true;
  /** With the access `anyone`: it takes the master key of the job `:id` in place of a token. */
  forMasters?: true;
  params?: z.ZodType<Params>;
  query?: z.ZodType<Query>;
  body?: z.ZodType<Body>;
  /** A schema for JSON, or else the media type. */
  response: z.ZodType<Result> | string;
  status?: number;
  /** Sends a refusal, where that does not take the API's usual form. */
  refuse?(reply: FastifyReply, status: number, message: string): void;
  handle(input: Input<Params, Query, Body>): Promise<NoInfer<Result>>;
}

export function route<Params, Query, Body, Result>(definition: Route<Params, Query, Body, Result>): Route {
  return definition;
}
