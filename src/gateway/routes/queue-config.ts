import { z } from "zod";
import { parseResources } from "../../model/resources.ts";
import type { QueueChanges, QueueCheck } from "../../protocol/api.ts";
import { type Route, route } from "../http/route.ts";

const name = z.string().max(4096).optional().describe("What messages call the file.");
const filesSchema = z.strictObject({
  text: z.string().describe("Heddle's YAML, a capacity-scheduler.xml or a fair-scheduler.xml."),
  name,
  site: z
    .array(z.strictObject({ name, text: z.string() }))
    .max(8)
    .optional()
    .describe("resource-types.xml and yarn-site.xml."),
});
const lines = z.array(z.string());

const checkSchema: z.ZodType<QueueCheck> = z.object({
  valid: z.boolean(),
  errors: lines,
  warnings: lines,
  queues: z.array(z.object({ path: z.string(), leaf: z.boolean(), guaranteedFraction: z.number().nullable() })),
});
const changesSchema: z.ZodType<QueueChanges> = z.object({
  applied: z.boolean(),
  queues: z.int(),
  changes: lines,
  warnings: lines,
});

/** The readers and the writer load on first use, which spares each start a hundred modules. */
export const queueConfigRoutes: Route[] = [
  route({
    method: "GET",
    path: "/v1/queues/config",
    summary: "The queue configuration, as Heddle's YAML",
    access: "reader",
    response: z.object({ text: z.string() }),
    async handle({ cluster }) {
      const { formatQueueYaml } = await import("../../formats/queue-file/queue-file-writer.ts");
      return { text: formatQueueYaml((await cluster.caller.ask("control", "queues.config", {})).config) };
    },
  }),
  route({
    method: "POST",
    path: "/v1/queues/check",
    summary: "Check a queue file by itself. It changes nothing",
    access: "administrator",
    body: filesSchema.extend({
      total: z.string().optional().describe("The cluster's size, as in memory=1Ti,vcores=256."),
    }),
    response: checkSchema,
    handle: async ({ body: { total, ...files } }) =>
      (await import("../../compat/yarn/config/queue-file.ts")).checkQueueFiles(
        files,
        total === undefined ? undefined : parseResources(total),
      ),
  }),
  route({
    method: "PUT",
    path: "/v1/queues",
    summary: "Replace the queue configuration, wholly or not at all",
    access: "administrator",
    query: z.object({ dryRun: z.stringbool().default(false).describe("Give the same answer, but change nothing.") }),
    body: filesSchema,
    response: changesSchema,
    async handle({ cluster: { caller }, body: source, query: { dryRun } }) {
      const { readValidQueueFiles } = await import("../../compat/yarn/config/queue-file.ts");
      const { describeChanges } = await import("../../formats/queue-file/queue-file-writer.ts");
      const { config, warnings } = readValidQueueFiles(source);
      const present = await caller.ask("control", "queues.config", { withSource: true });
      if (present.source?.site?.length && !source.site?.length && source.text.trimStart().startsWith("<")) {
        warnings.push(
          "the present configuration has a site file and this one has none; give --site to keep its settings",
        );
      }
      const { queues } = await caller.ask("control", "queues.apply", { config, source, dryRun });
      return { applied: !dryRun, queues, changes: describeChanges(present.config, config), warnings };
    },
  }),
];
