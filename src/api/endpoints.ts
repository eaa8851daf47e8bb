// The contract as clients see it. A call names its operation as in "GET /v1/jobs/:id". The compiler looks that text up
// in the contract, and the same text gives the method and the path at run time. So a client imports only types, and
// never loads zod.
import type { z } from "zod";
import type { Stream } from "../runtime/streams/stream.ts";
import type { OPERATIONS } from "./contract.ts";
import type { MessageOf, Method, Parsed } from "./operation.ts";

type AnyOperation = (typeof OPERATIONS)[keyof typeof OPERATIONS];
type ByEndpoint = { [O in AnyOperation as `${O["method"]} ${O["path"]}`]: O };

export type Endpoint = keyof ByEndpoint;

export type AnswerOf<E extends Endpoint> = Parsed<ByEndpoint[E], "response">;

/** A client's end of an operation's stream. */
export type StreamOf<E extends Endpoint> = Stream<
  MessageOf<ByEndpoint[E], "toClient">,
  MessageOf<ByEndpoint[E], "fromClient">
>;

export type BodyOf<E extends Endpoint> = ByEndpoint[E] extends { body: infer Body } ? z.input<Body> : never;

/** A query travels as text, so a client gives the values that the gateway should read from it. */
export type QueryOf<E extends Endpoint> = ByEndpoint[E] extends { query: infer Query }
  ? { [Name in keyof z.input<Query>]: z.output<Query>[Name & keyof z.output<Query>] }
  : never;

type ParamsPart<O> = O extends { params: infer Params }
  ? { params: Record<keyof z.output<Params>, string | number> }
  : { params?: never };
type BodyPart<O> = O extends { body: infer Body } ? { body: z.input<Body> } : { body?: never };

export type InputOf<E extends Endpoint> = ParamsPart<ByEndpoint[E]> & BodyPart<ByEndpoint[E]> & { query?: QueryOf<E> };

export type Query = Record<string, string | number | boolean | undefined>;

export interface HttpRequest {
  method: Method;
  path: string;
  query?: Query;
  body?: object;
}

/** Puts the parameters into the path. */
export function requestFor<E extends Endpoint>(endpoint: E, input: InputOf<E>): HttpRequest {
  const [method, template] = endpoint.split(" ") as [Method, string];
  const { params, query, body } = input as { params?: Query; query?: Query; body?: object };
  const path = template.replace(/:(\w+)/g, (_, name) => encodeURIComponent(String(params?.[name])));
  return { method, path, query, body };
}
