import { z } from "zod";
import { bytesSchema, containerParams, whole } from "./fields.ts";
import { type Operations, WEBSOCKET } from "./operation.ts";

const dataSchema = z.object({ kind: z.literal("data"), bytes: bytesSchema });

export const portOperations = {
  watchPorts: {
    method: "GET",
    path: "/v1/jobs/:id/containers/:container/ports",
    summary: "Says on which TCP ports a container listens, and stays open until the container ends",
    access: "submitter",
    params: containerParams,
    response: WEBSOCKET,
    stream: {
      fromClient: z.never(),
      toClient: z.object({ kind: z.literal("listening"), ports: z.array(z.int()) }),
      changes: true,
    },
  },
  connectToPort: {
    method: "GET",
    path: "/v1/jobs/:id/containers/:container/ports/:port",
    summary: "One TCP connection to a port on which a process of the container listens",
    access: "submitter",
    params: containerParams.extend({ port: whole(1, 65_535) }),
    response: WEBSOCKET,
    stream: { fromClient: dataSchema, toClient: dataSchema, changes: true },
  },
} as const satisfies Operations;
