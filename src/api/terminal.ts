import { z } from "zod";
import { terminalSizeSchema } from "../formats/values/terminal.ts";
import { bytesSchema, containerParams } from "./fields.ts";
import { type Operations, WEBSOCKET } from "./operation.ts";

const offset = z.int().min(0);
const dataSchema = z.object({ kind: z.literal("data"), bytes: bytesSchema });
const receiptSchema = z
  .object({ kind: z.literal("received"), offset })
  .describe("Urgent. So many bytes have arrived in all. Send one each 32 KiB: a sender waits when 128 KiB lack one.");

export const terminalOperations = {
  attachToTerminal: {
    method: "GET",
    path: "/v1/jobs/:id/containers/:container/terminal",
    summary: "Keys for the terminal of a job that has one, and its output. After a break, attach again",
    access: "submitter",
    params: containerParams,
    response: WEBSOCKET,
    stream: {
      fromClient: z.discriminatedUnion("kind", [
        z
          .object({ kind: z.literal("attach"), client: z.string().min(1).max(64), offset, size: terminalSizeSchema })
          .describe("The first message. `client` is a name of your choice, and `offset` the output that it has had."),
        dataSchema,
        receiptSchema,
        z.object({ kind: z.literal("resize"), size: terminalSizeSchema }),
        z.object({ kind: z.literal("leave") }),
      ]),
      toClient: z.discriminatedUnion("kind", [
        z
          .object({ kind: z.literal("attached"), offset })
          .describe("The first message. Send your keys from `offset` on."),
        dataSchema,
        receiptSchema,
        z
          .object({ kind: z.literal("ended") })
          .describe("The task is gone, and all output was sent. Answer with leave."),
      ]),
      changes: true,
    },
  },
} as const satisfies Operations;
