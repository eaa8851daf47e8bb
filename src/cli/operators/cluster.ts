import type { Command } from "commander";
import type { ClusterView } from "../../api/monitoring.ts";
import { printable } from "../../deploy/io/notes.ts";
import { clientCommand, clientOf } from "../parsing/options.ts";
import { report } from "../printing/report.ts";
import { table } from "../printing/table.ts";

export function register(program: Command): void {
  clientCommand(program, "cluster", "show which manager holds each shard, and any record that was set aside").action(
    async ({ json }, command: Command) => report(json, await clientOf(command).cluster(), describe),
  );
}

function describe({ shards, setAside, malformedFrames }: ClusterView): string {
  const rows = shards.map(({ name, manager, epoch }) => [name, manager ?? "none", epoch]);
  const damage = setAside.map(({ shard, sequence, key, jobs, cause }) => {
    const whose = jobs.length > 0 ? `, of job ${jobs.join(", ")}` : "";
    return printable(`set aside: ${key ?? `record ${sequence}`} in ${shard}${whose}: ${cause}`);
  });
  const dropped = malformedFrames > 0 ? [`malformed frames dropped: ${malformedFrames}`] : [];
  return [table([["SHARD", "MANAGER", "EPOCH"], ...rows]), ...damage, ...dropped].join("\n");
}
