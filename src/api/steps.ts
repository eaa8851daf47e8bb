import { z } from "zod";
import { withoutNul } from "../formats/text/schema.ts";
import { terminalSizeSchema } from "../formats/values/terminal.ts";
import { SIGNAL_NAMES } from "../model/signals.ts";
import { bytesSchema, containerParams } from "./fields.ts";
import { type Operations, WEBSOCKET } from "./operation.ts";

const fromClient = z.discriminatedUnion("kind", [
  z
    .strictObject({
      kind: z.literal("start"),
      id: z.string().min(1).max(64).describe("Choose a new one for each command. A repeat starts nothing."),
      command: z
        .array(withoutNul)
        .min(1)
        .refine(([program]) => program !== "", "its first word is empty"),
      terminal: z.strictObject({ size: terminalSizeSchema, term: withoutNul.max(256) }).optional(),
    })
    .describe("The first message."),
  z.object({ kind: z.literal("stdin"), bytes: bytesSchema }).describe("End the stream to end the input."),
  z
    .object({ kind: z.literal("signal"), name: z.enum(SIGNAL_NAMES.map((name) => `SIG${name}`)) })
    .describe("Urgent. For the command's process group."),
  z.object({ kind: z.literal("resize"), size: terminalSizeSchema }).describe("Urgent."),
]);

const toClient = z.discriminatedUnion("kind", [
  z.object({ kind: z.literal("started") }),
  z.object({ kind: z.enum(["stdout", "stderr"]), bytes: bytesSchema }),
  z
    .object({ kind: z.literal("exit"), exitCode: z.int(), message: z.string().optional() })
    .describe("The last message."),
]);

export const stepOperations = {
  execInContainer: {
    method: "GET",
    path: "/v1/jobs/:id/containers/:container/exec",
    summary: "Run one more command in a running container. It is hung up if the stream closes first",
    access: "submitter",
    params: containerParams,
    response: WEBSOCKET,
    stream: { fromClient, toClient, changes: true },
  },
} as const satisfies Operations;
