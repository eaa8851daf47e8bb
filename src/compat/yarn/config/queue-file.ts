import { checkQueues, type Reading } from "../../../formats/queue-file/queue-checks.ts";
import { readQueueYaml } from "../../../formats/queue-file/queue-file.ts";
import { Findings, type QueueFiles } from "../../../model/findings.ts";
import { DEFAULT_QUEUE_CONFIG, type QueueConfig } from "../../../model/queue-config.ts";
import { warnOfTraps } from "../../../scheduling/traps.ts";
import { readCapacityScheduler } from "./capacity-scheduler.ts";
import { FairConversion } from "./fair-scheduler.ts";
import { Keys } from "./keys.ts";
import { accountForLeftovers } from "./leftovers.ts";
import { readProperties } from "./properties.ts";
import { applySite } from "./site.ts";
import { readXml } from "./xml.ts";

/** Reads a queue file of any kind; its content tells which, not its name. There is a `config` only if it is valid. */
export function examineQueueFiles(files: QueueFiles): { config?: QueueConfig; findings: Findings } {
  const findings = new Findings();
  const reading = findings.attempt({}, "", () => read(files, findings));
  if (reading) checkQueues(reading, findings);
  if (!reading || findings.errors.size > 0) return { findings };
  warnOfTraps(reading, findings);
  return { config: reading.config, findings };
}

/** Throws the first error. */
export function readValidQueueFiles(files: QueueFiles): { config: QueueConfig; warnings: string[] } {
  const { config = DEFAULT_QUEUE_CONFIG, findings } = examineQueueFiles(files);
  findings.raise();
  return { config, warnings: [...findings.warnings] };
}

export function readQueueFile(text: string): QueueConfig {
  return readValidQueueFiles({ text }).config;
}

function read({ site = [], ...file }: QueueFiles, findings: Findings): Reading {
  const root = file.text.trimStart().startsWith("<") && !/^\s*<<\s*:/.test(file.text) ? readXml(file) : undefined;
  const isCapacityScheduler = root !== undefined && root.name !== "allocations";
  const keys = new Keys(readProperties(isCapacityScheduler ? [...site, file] : site, findings), findings);
  const base = (): QueueConfig => applySite(keys, DEFAULT_QUEUE_CONFIG);
  const { config, placeOf } = isCapacityScheduler
    ? readCapacityScheduler(keys, file.name, site.length > 0)
    : root
      ? new FairConversion(file.name, findings).read(root, base())
      : readQueueYaml(file, findings, base());
  const leftovers = accountForLeftovers(keys, config.queues, isCapacityScheduler);
  return { config: { ...config, site: { ...config.site, ...leftovers } }, placeOf };
}
