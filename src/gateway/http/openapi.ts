// Builds the OpenAPI document. @fastify/swagger describes the routes of a server, so the operations are declared on a
// server of their own that never listens. The real one thus neither loads these libraries at its start nor passes its
// answers through their serializers.
import fastifySwagger from "@fastify/swagger";
import { type FastifySchema, fastify } from "fastify";
import {
  jsonSchemaTransform,
  jsonSchemaTransformObject,
  serializerCompiler,
  validatorCompiler,
} from "fastify-type-provider-zod";
import { z } from "zod";
import { OPERATIONS } from "../../api/contract.ts";
import { refusalSchema } from "../../api/fields.ts";
import type { Access, Answer, Operation } from "../../api/operation.ts";
import { MASTER_KEY_HEADER } from "../../protocol/masters.ts";

const BYTES = "application/octet-stream";
const SWITCHING_PROTOCOLS = 101;
const bytesSchema = z.string().meta({ format: "binary" });

export async function openApiDocument(pluginOperations: Operation[]): Promise<object> {
  const server = fastify().setValidatorCompiler(validatorCompiler).setSerializerCompiler(serializerCompiler);
  await server.register(fastifySwagger, {
    openapi: {
      openapi: "3.1.0",
      info: { title: "Heddle", version: "1" },
      components: {
        securitySchemes: {
          token: { type: "http", scheme: "bearer" },
          masterKey: { type: "apiKey", in: "header", name: MASTER_KEY_HEADER },
        },
      },
    },
    transform: jsonSchemaTransform,
    transformObject: (document) => withoutUnusedSchemas(jsonSchemaTransformObject(document)),
  });
  const declare = (operation: Operation, schema: FastifySchema): void => {
    // OpenAPI has no wildcard, so the rest of a path becomes a parameter.
    const url = operation.path.replace("*", ":rest");
    server.route({ method: operation.method, url, schema: { ...requestOf(operation, url), ...schema }, handler() {} });
  };
  for (const [operationId, operation] of Object.entries(OPERATIONS)) {
    declare(operation, { operationId, response: responsesOf(operation) });
  }
  for (const operation of pluginOperations) {
    const operationId = `${operation.method.toLowerCase()}${operation.path.replace("*", "rest").replace(/\W+/g, "_")}`;
    declare(operation, { operationId, tags: ["compatibility"], response: responsesOf(operation) });
  }
  await server.ready();
  return server.swagger();
}

function requestOf({ summary, access, params, query, headers, body, upload }: Operation, url: string): FastifySchema {
  const names = Array.from(url.matchAll(/:(\w+)/g), ([, name = ""]) => name);
  const declared = params instanceof z.ZodObject ? params.shape : {};
  const schema: FastifySchema = { summary, security: securityOf(access) };
  if (names.length > 0)
    schema.params = z.object(Object.fromEntries(names.map((name) => [name, declared[name] ?? z.string()])));
  if (query) schema.querystring = query;
  if (headers) schema.headers = headers;
  if (body) schema.body = body;
  return upload ? { ...schema, consumes: [BYTES], body: bytesSchema } : schema;
}

function securityOf(access: Access): Record<string, string[]>[] {
  if (access === "anyone") return [];
  return access === "master" ? [{ masterKey: [] }] : [{ token: [] }];
}

function responsesOf(operation: Operation): object {
  const answers = Object.entries(operation.answers ?? usualAnswersOf(operation));
  return Object.fromEntries(answers.map(([status, answer]) => [status, toResponse(answer)]));
}

function toResponse({ description, content }: Answer): object {
  if (!content) return z.undefined().describe(description);
  const byMediaType = Object.entries(content).map(([mediaType, schema]) => [mediaType, { schema }]);
  return { description, content: Object.fromEntries(byMediaType) };
}

function usualAnswersOf(operation: Operation): Record<string, Answer> {
  const { summary, status = operation.stream ? SWITCHING_PROTOCOLS : 200 } = operation;
  return {
    [status]: { description: summary, content: contentOf(operation) },
    default: { description: "A refusal", content: { "application/json": refusalSchema } },
  };
}

function contentOf({ response, events, stream }: Operation): Answer["content"] {
  if (stream) {
    const messages = z.object({ fromClient: stream.fromClient, toClient: stream.toClient });
    return { "application/json": messages.describe("A WebSocket, with these messages in each direction.") };
  }
  if (typeof response !== "string") return { "application/json": response };
  if (events) return { [response]: streamSchema(events) };
  return { [response]: response === BYTES ? bytesSchema : z.string() };
}

/** OpenAPI 3.1 has no form for a stream, so it is described as the list of its events. */
function streamSchema(events: Record<string, z.ZodType>): z.ZodType {
  const kinds = Object.entries(events).map(([name, data]) => z.object({ event: z.literal(name), data }));
  return z.array(z.union(kinds)).describe("Each item is one server-sent event, whose data is written in JSON.");
}

/** Each named schema is emitted twice, as a request and as an answer, and most are used as only one of the two. */
function withoutUnusedSchemas<Document extends object>(document: Document): Document {
  const { paths, components } = document as { paths: object; components: { schemas: Record<string, object> } };
  const used: Record<string, object | undefined> = {};
  const visit = (part: object | undefined): void => {
    for (const [, name = ""] of JSON.stringify(part).matchAll(/"#\/components\/schemas\/(\w+)"/g)) {
      if (name in used) continue;
      used[name] = components.schemas[name];
      visit(used[name]);
    }
  };
  visit(paths);
  return { ...document, components: { ...components, schemas: used } };
}
