import { z } from "zod";
import { errorSchema } from "../../api/fields.ts";
import type { Route } from "./route.ts";

function jsonSchema(schema: z.ZodType, io: "input" | "output"): z.core.JSONSchema.BaseSchema {
  const { $schema: _, ...rest } = z.toJSONSchema(schema, { io, unrepresentable: "any" });
  return rest;
}

function parameters(schema: z.ZodType | undefined, place: "path" | "query"): object[] {
  const { properties = {}, required = [] } = schema ? jsonSchema(schema, "input") : {};
  return Object.entries(properties).map(([name, property]) => ({
    name,
    in: place,
    required: place === "path" || required.includes(name),
    schema: property,
  }));
}

function content(schema: z.ZodType | string, io: "input" | "output"): object {
  return typeof schema === "string" ? { [schema]: {} } : { "application/json": { schema: jsonSchema(schema, io) } };
}

export function openApiDocument(routes: readonly Route[]): object {
  const paths: Record<string, Record<string, object>> = {};
  for (const { method, path, summary, access, params, query, body, response, status = 200 } of routes) {
    const template = path.replace(/:(\w+)/g, "{$1}");
    paths[template] ??= {};
    paths[template][method.toLowerCase()] = {
      summary,
      security: access === "anyone" ? [] : [{ token: [] }],
      parameters: [...parameters(params, "path"), ...parameters(query, "query")],
      requestBody: body && { required: true, content: content(body, "input") },
      responses: {
        [status]: { description: summary, content: content(response, "output") },
        default: { description: "A refusal", content: content(errorSchema, "output") },
      },
    };
  }
  return {
    openapi: "3.1.0",
    info: { title: "Heddle", version: "1" },
    components: { securitySchemes: { token: { type: "http", scheme: "bearer" } } },
    paths,
  };
}
