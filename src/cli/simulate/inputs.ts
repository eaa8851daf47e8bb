import { gunzipSync } from "node:zlib";
import type { Client } from "../../client/client.ts";
import { readQueueFile } from "../../compat/yarn/config/queue-file.ts";
import { readUserFile } from "../../deploy/io/user-files.ts";
import { inFile } from "../../formats/text/yaml.ts";
import { HeddleError } from "../../model/errors.ts";
import { type QueueConfig, queueConfig, queueSpec } from "../../model/queue-config.ts";
import type { Resources } from "../../model/resources.ts";
import { type Trace, type TraceNode, uniformNodes } from "../../model/trace.ts";
import type { Setup } from "../../simulator/replay/direct-cluster.ts";
import { readTrace } from "../../simulator/traces/read-trace.ts";
import { resizeCluster } from "../../simulator/traces/resize-cluster.ts";
import { readSlsNodes } from "../../simulator/traces/sls.ts";

export interface InputOptions {
  trace?: string;
  /** The time from which the cluster's history is replayed. */
  history?: number;
  queues?: string;
  baseline?: string;
  nodes?: number;
  nodeFile?: string;
  resources?: Resources;
}

export interface Inputs {
  trace: Trace;
  /** `present` is the cluster that the source describes; `proposed` is the same with the flags applied. */
  present: Setup;
  proposed: Setup;
}

const ONE_FIFO_QUEUE = queueConfig({ queues: [queueSpec("root"), queueSpec("root.default", { ordering: "fifo" })] });

export async function readInputs(options: InputOptions, client: () => Client): Promise<Inputs> {
  const { trace, config } =
    options.trace === undefined
      ? await fromHistory(client(), options.history ?? 0)
      : fromFile(options.trace, options.resources);
  const baseline = options.baseline === undefined ? config : readConfig(options.baseline);
  const nodes = proposedNodes(options, trace.nodes);
  return {
    trace,
    present: { config: baseline, nodes: trace.nodes ?? nodes },
    proposed: { config: options.queues === undefined ? baseline : readConfig(options.queues), nodes },
  };
}

function readConfig(file: string): QueueConfig {
  const text = readUserFile(file);
  return inFile(file, () => readQueueFile(text));
}

/** Public archives of workloads distribute their logs gzipped. */
function unzipped(bytes: Buffer): Buffer {
  return bytes[0] === 0x1f && bytes[1] === 0x8b ? gunzipSync(bytes) : bytes;
}

function fromFile(file: string, nodeResources: Resources | undefined): { trace: Trace; config: QueueConfig } {
  const text = readUserFile(file, unzipped);
  const trace = inFile(file, () => readTrace(text, nodeResources));
  if (trace.jobs.length > 0) return { trace, config: ONE_FIFO_QUEUE };
  const reasons =
    [...trace.skipped].map(([reason, count]) => `${count} records: ${reason}`).join("; ") || "it has no records";
  throw new HeddleError(
    "invalid",
    `${file} holds no usable job (${reasons}); give the output of sacct --parsable2, an SWF log, an SLS job file or a synthetic description`,
  );
}

async function fromHistory(client: Client, since: number): Promise<{ trace: Trace; config: QueueConfig }> {
  const [{ jobs, skipped }, { nodes }, { text }] = await Promise.all([
    client.workload(since),
    client.nodes(),
    client.queueConfig(),
  ]);
  if (jobs.length === 0)
    throw new HeddleError("not-found", "no job of that period has run and finished; give a longer --history");
  const present = nodes
    .filter(({ state }) => state !== "lost")
    .map(({ name, capacity, rack, partition }) => ({ name, capacity, rack, partition: partition || undefined }));
  return {
    trace: { jobs, skipped: new Map(skipped), nodes: present.length > 0 ? present : undefined },
    config: readQueueFile(text),
  };
}

function proposedNodes({ nodes: count, nodeFile, resources }: InputOptions, own: TraceNode[] | undefined): TraceNode[] {
  const known = nodeFile === undefined ? own : readNodeFile(nodeFile);
  if (!known && (count === undefined || !resources)) {
    throw new HeddleError(
      "invalid",
      "the trace does not say how large its cluster is; give --nodes and --resources, or --node-file",
    );
  }
  return resizeCluster(known ?? uniformNodes(1, {}), count, resources);
}

function readNodeFile(file: string): TraceNode[] {
  const text = readUserFile(file);
  return inFile(file, () => readSlsNodes(text));
}
