import { parseYaml } from "../../formats/text/yaml.ts";
import { DEFAULT_TASK_RESOURCES, type Resources } from "../../model/resources.ts";
import type { Trace } from "../../model/trace.ts";
import { readSlsJobs } from "./sls.ts";
import { readSwf } from "./swf.ts";
import { synthesize } from "./synthetic.ts";

const SYNTHETIC = /^\s*(\{\s*)?["']?workloads["']?\s*:|"workloads"\s*:/m;
const SLS_JOBS = /^\s*[[{]|"job\.tasks"\s*:/;

/** Reads a trace of any format, which its content tells. `nodeResources` are those of the nodes that it will run on. */
export function readTrace(text: string, nodeResources: Resources = {}): Trace {
  if (SYNTHETIC.test(text)) return synthesize(parseYaml(text));
  if (SLS_JOBS.test(text)) return readSlsJobs(text);
  return readSwf(text, swfTaskMemoryMiB(nodeResources));
}

/** An SWF log counts only processors, so its tasks are kept small enough that memory never runs out first. */
function swfTaskMemoryMiB({ memory, vcores }: Resources): number | undefined {
  if (!memory || !vcores) return undefined;
  return Math.max(1, Math.min(DEFAULT_TASK_RESOURCES.memory ?? 1, Math.floor(memory / vcores)));
}
