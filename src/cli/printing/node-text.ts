import { printable } from "../../deploy/io/notes.ts";
import { formatDuration } from "../../model/duration.ts";
import { formatAmount, formatResources } from "../../model/resources.ts";
import type { LiveUse, NodeContainerView, NodeView, StandingSettings } from "../../protocol/nodes.ts";
import { table } from "./table.ts";

export interface NodeDetails {
  node: NodeView;
  containers: NodeContainerView[];
}

const NAMES_IN_A_NOTE = 3;

export function formatUse(use: LiveUse | undefined): string {
  return use ? `memory=${formatAmount("memory", use.memoryMiB)},cpu=${use.cpus.toFixed(2)}` : "-";
}

export function describeNodes({ nodes, standing = [] }: { nodes: NodeView[]; standing?: StandingSettings[] }): string {
  const rows = nodes.map((node) => [
    node.name,
    node.state,
    node.partition || "-",
    tasksOf(node),
    formatResources(node.used),
    formatUse(node.measured),
    formatResources(node.capacity),
    versionOf(node),
  ]);
  // Many nodes have the same to say, so each note is printed once.
  const namesByNote = new Map<string, string[]>();
  for (const node of nodes) {
    for (const text of notesOf(node)) namesByNote.get(text)?.push(node.name) ?? namesByNote.set(text, [node.name]);
  }
  const notes = [
    ...Array.from(namesByNote, ([text, names]) => `${someOf(names)}: ${text}`),
    ...standing.map(({ scope, name, settings }) => {
      const whose = scope === "host" ? `host ${name}` : `${name} (not joined)`;
      return `${whose}: ${JSON.stringify(settings)}`;
    }),
  ];
  const heading = ["NAME", "STATE", "PARTITION", "TASKS", "USED", "MEASURED", "CAPACITY", "VERSION"];
  return [table([heading, ...rows]), ...(notes.length > 0 ? ["", ...notes.map(printable)] : [])].join("\n");
}

export function describeNode({ node, containers }: NodeDetails): string {
  const attributes = Object.entries(node.attributes).map(([name, value]) => `${name}=${value}`);
  const facts = [
    ["node", `${node.name} on ${node.host}`],
    ["state", node.state],
    ["version", versionOf(node)],
    ["capabilities", node.capabilities?.join(", ") ?? ""],
    ["partition", node.partition],
    ["rack", node.rack ?? ""],
    ["attributes", attributes.join(", ")],
    ["capacity", formatResources(node.capacity)],
    ["ceiling", formatResources(node.ceiling ?? {})],
    ["used", formatResources(node.used)],
    ["measured", formatUse(node.measured)],
    ["tasks", tasksOf(node)],
    ...(node.gpus ?? []).map(({ id, model = "", failed }) => ["gpu", `${id} ${model}${failed ? " (failed)" : ""}`]),
    ...notesOf(node).map((text) => ["note", text]),
  ].filter(([, value]) => value !== "");
  const rows = containers.map(({ id, job, resources, opportunistic, startedAt, paused, gpus, measured }) => [
    id,
    job,
    `${paused ? "paused" : startedAt === undefined ? "waiting" : "running"}${opportunistic ? ", opportunistic" : ""}`,
    formatResources(resources),
    formatUse(measured),
    gpus?.join(",") ?? "-",
  ]);
  const heading = ["CONTAINER", "JOB", "STATE", "RESOURCES", "MEASURED", "GPUS"];
  return [table(facts), ...(rows.length > 0 ? [table([heading, ...rows])] : [])].join("\n\n");
}

function tasksOf({ containers, opportunistic: { queued, running } }: NodeView): string {
  return queued + running === 0
    ? `${containers}`
    : `${containers} (opportunistic: ${running} running, ${queued} queued)`;
}

function versionOf({ version = "-", mismatch }: NodeView): string {
  return mismatch ? `${version} (mismatch)` : version;
}

function notesOf({ drain, unhealthy, mismatch, isolation, imageRuntime, warnings = [] }: NodeView): string[] {
  const leftMs = (drain?.deadline ?? 0) - Date.now();
  const deadline = leftMs > 0 ? `; its tasks are stopped in ${formatDuration(leftMs, 2)}` : "";
  return [
    ...(drain ? [`drained by ${drain.by}${drain.reason && `: ${drain.reason}`}${deadline}`] : []),
    ...(unhealthy ? [`unhealthy: ${unhealthy}`] : []),
    ...(mismatch ? [mismatch] : []),
    ...(isolation ? [isolation] : []),
    ...(imageRuntime ? [imageRuntime] : []),
    ...warnings,
  ];
}

function someOf(names: string[]): string {
  const more = names.length - NAMES_IN_A_NOTE;
  return names.slice(0, NAMES_IN_A_NOTE).join(", ") + (more > 0 ? ` and ${more} more` : "");
}
