import type { QueueFiles } from "../../../model/findings.ts";
import { childrenByParent } from "../../../model/queue-config.ts";
import type { Resources } from "../../../model/resources.ts";
import type { QueueCheck } from "../../../protocol/api.ts";
import { guaranteedFractions } from "../../../scheduling/fractions.ts";
import { examineQueueFiles } from "./queue-file.ts";

/** `total` is the size of the default partition, if it is known. */
export function checkQueueFiles(files: QueueFiles, total?: Resources): QueueCheck {
  const { config, findings } = examineQueueFiles(files);
  const report = { valid: config !== undefined, errors: [...findings.errors], warnings: [...findings.warnings] };
  if (!config) return { ...report, queues: [] };
  const children = childrenByParent(config.queues);
  const fractions = guaranteedFractions(config, total);
  const queues = config.queues.map(({ path, autoCreate }) => ({
    path,
    leaf: !children.has(path) && !autoCreate,
    guaranteedFraction: fractions.get(path) ?? null,
  }));
  return { ...report, queues };
}
