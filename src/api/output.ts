// A job's output and input, as streams.
import { z } from "zod";
import { containerSchema, jobSchema } from "../protocol/job-view-schemas.ts";
import { bytesSchema, jobParams, whole } from "./fields.ts";
import { type MessageOf, type Operations, WEBSOCKET } from "./operation.ts";

const count = z.int().min(0);

const resumeSchema = z.discriminatedUnion("kind", [
  z
    .object({ kind: z.literal("position"), container: count, stdout: count, stderr: count })
    .describe("Where to go on in a container that an earlier stream has named, and has not said to have ended."),
  z
    .object({ kind: z.literal("start"), from: count })
    .describe("Follows the positions. Of the other containers, only those with an id from `from` on are read."),
]);

const outputSchema = z.discriminatedUnion("kind", [
  z
    .object({ kind: z.literal("container"), container: containerSchema })
    .describe("Comes before all else about a container, and again when it starts and ends. New ones have rising ids."),
  z
    .object({
      kind: z.literal("output"),
      container: count,
      stream: z.enum(["stdout", "stderr"]),
      offset: count,
      bytes: bytesSchema,
    })
    .describe("The offset leaps where output was dropped for the limit on logs."),
  z
    .object({ kind: z.enum(["delayed", "missing"]), container: count, message: z.string() })
    .describe("Output that is delayed is asked for again, and in the end comes or is missing."),
  z.object({ kind: z.literal("ended"), container: count }).describe("It has ended, and all of its output has come."),
  z
    .object({ kind: z.literal("caught-up"), job: jobSchema.optional() })
    .describe(
      "Ends a round of output. If the job has changed, this has it as it was before that round, cut to fit a message.",
    ),
]);

export const outputOperations = {
  streamOutput: {
    method: "GET",
    path: "/v1/jobs/:id/output",
    summary: "The output of a job, or of one task or container. With `follow` it goes on until that has ended",
    access: "owner",
    params: jobParams,
    query: z.object({
      follow: z.stringbool().default(false),
      task: whole(0).optional(),
      group: z.string().optional(),
      container: whole(1).optional(),
    }),
    response: WEBSOCKET,
    stream: { fromClient: resumeSchema, toClient: outputSchema },
  },
  streamInput: {
    method: "GET",
    path: "/v1/jobs/:id/input",
    summary:
      "In a job with pipeStdin, feed the first task's next run from container `from` on. The stream closes when that " +
      "takes no more, or when the job finishes without one",
    access: "owner",
    params: jobParams,
    query: z.object({ from: whole(0).default(0) }),
    response: WEBSOCKET,
    stream: {
      fromClient: z
        .object({ kind: z.literal("input"), offset: count, end: z.boolean(), bytes: bytesSchema })
        .describe("Bytes that the task has already are skipped."),
      toClient: z.discriminatedUnion("kind", [
        z.object({ kind: z.literal("running"), container: count }).describe("Comes first."),
        z.object({ kind: z.literal("taken"), offset: count }).describe("After a break, send again from here."),
      ]),
      changes: true,
    },
  },
} as const satisfies Operations;

export type OutputMessage = MessageOf<typeof outputOperations.streamOutput, "toClient">;
