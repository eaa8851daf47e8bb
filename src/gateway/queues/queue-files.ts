// Reads, checks and lints queue files. Heddle's own YAML is read here; any other format by a reader that is handed in.

import type { QueueCheck } from "../../api/queues.ts";
import { checkQueues, type Reading } from "../../formats/queue-file/queue-checks.ts";
import { readQueueYaml } from "../../formats/queue-file/queue-file.ts";
import { guaranteedFractions } from "../../formats/queue-file/queue-fractions.ts";
import { lintQueues } from "../../formats/queue-file/queue-lint.ts";
import { Findings } from "../../formats/text/findings.ts";
import { HeddleError } from "../../model/errors.ts";
import { childrenByParent, DEFAULT_QUEUE_CONFIG, type QueueConfig } from "../../model/queue-config.ts";
import type { Resources } from "../../model/resources.ts";
import type { QueueFiles } from "../../model/source-files.ts";

/** Reads what `hasXml` is true of: a queue file in XML, or any queue file together with site files. */
export type XmlQueueReader = (files: QueueFiles, findings: Findings) => Reading;

/** The content tells, not the name. A YAML file may begin with `<` too, in the merge key `<<:`. */
export function isXml(text: string): boolean {
  return text.trimStart().startsWith("<") && !/^\s*<<\s*:/.test(text);
}

export function hasXml({ text, site = [] }: QueueFiles): boolean {
  return isXml(text) || site.length > 0;
}

function read(files: QueueFiles, findings: Findings, readXml: XmlQueueReader | undefined): Reading {
  if (!hasXml(files)) return readQueueYaml(files, findings);
  if (!readXml) throw new HeddleError("invalid", "this gateway reads no XML; give Heddle's own queue file");
  return readXml(files, findings);
}

/** There is a `config` only if the files are valid. */
function examine(files: QueueFiles, readXml?: XmlQueueReader): { config?: QueueConfig; findings: Findings } {
  const findings = new Findings();
  const reading = findings.attempt({}, "", () => read(files, findings, readXml));
  if (reading) checkQueues(reading, findings);
  if (!reading || findings.errors.size > 0) return { findings };
  lintQueues(reading, findings);
  return { config: reading.config, findings };
}

/** Throws the first error. */
export function readQueues(files: QueueFiles, readXml?: XmlQueueReader): { config: QueueConfig; warnings: string[] } {
  const { config = DEFAULT_QUEUE_CONFIG, findings } = examine(files, readXml);
  findings.raise();
  return { config, warnings: [...findings.warnings] };
}

/** Lists every error and warning. `total` is the size of the default partition, if it is known. */
export function reportOnQueues(files: QueueFiles, total?: Resources, readXml?: XmlQueueReader): QueueCheck {
  const { config, findings } = examine(files, readXml);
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
