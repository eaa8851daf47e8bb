import type { Command } from "commander";
import { formatDuration } from "../../model/duration.ts";
import { formatResources } from "../../model/resources.ts";
import type { PreemptionPlan, Victim } from "../../protocol/preemption.ts";
import { clientCommand, clientOf } from "../parsing/options.ts";
import { report } from "../printing/report.ts";
import { table } from "../printing/table.ts";

export function register(program: Command): void {
  const preemption = program.command("preemption").description("look at preemption");
  clientCommand(preemption, "plan", "show what would be taken now, and for whom; it takes nothing").action(
    async ({ json }, command: Command) => report(json, await clientOf(command).preemptionPlan(), describe),
  );
}

function describe({ policy, observeOnly, graceMs, counts, victims, warned }: PreemptionPlan): string {
  const mode = observeOnly ? "observing only" : `grace ${formatDuration(graceMs)}`;
  const lines = [policy === "off" ? "preemption is off; this is what targeted would do" : `policy ${policy}, ${mode}`];
  if (counts.warned > 0) lines.push("", `being taken: ${counts.warned}`, list(warned));
  lines.push(
    "",
    ...(counts.victims > 0
      ? [`would be taken: ${counts.victims}`, list(victims)]
      : [`nothing ${counts.warned > 0 ? "more " : ""}would be taken now`]),
  );
  return lines.join("\n");
}

function list(victims: Victim[]): string {
  const rows = victims.map(({ container, job, user, queue, node, resources, grantedAt, forJob, forQueue = "" }) => [
    ...[container, job, user, queue, node, formatResources(resources)],
    ...[formatDuration(Math.floor((Date.now() - grantedAt) / 1000) * 1000, 2), forJob, forQueue],
  ]);
  return table([["CONTAINER", "JOB", "USER", "QUEUE", "NODE", "RESOURCES", "RAN", "FOR JOB", "FOR QUEUE"], ...rows]);
}
