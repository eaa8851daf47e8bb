import { type Command, Option } from "commander";
import type { UsageReport } from "../../api/usage.ts";
import { parsePastMs } from "../../formats/values/time.ts";
import { formatResources } from "../../model/resources.ts";
import { USAGE_GROUPINGS } from "../../protocol/usage-report.ts";
import { clientCommand, clientOf, jobId, parsedBy } from "../parsing/options.ts";
import { csv } from "../printing/csv.ts";
import { noteUnknownQueue } from "../printing/queue-usage.ts";
import { report } from "../printing/report.ts";
import { table } from "../printing/table.ts";

const EXAMPLES = `
Examples:
  heddle usage --by queue --since 7d
  heddle usage --by job --user ana        with a better request for each job
  heddle usage --since 2030-01-01 --until 2030-02-01 --csv`;

export function register(program: Command): void {
  const moment = parsedBy((text) => parsePastMs(text, Date.now()));
  clientCommand(program, "usage", "show resource-hours over a period, and what was really used")
    .addOption(new Option("--by <grouping>", "a row for each").choices(USAGE_GROUPINGS).default("user"))
    .option("--since <time>", "a duration ago, or a date (default: 30d)", moment)
    .option("--until <time>", "a duration ago, or a date (default: now)", moment)
    .option("--user <user>", "only this user's")
    .option("-q, --queue <queue>", "only in or below this queue")
    .option("--job <id>", "only this job's", jobId)
    .addOption(new Option("--csv", "print CSV").conflicts("json"))
    .addHelpText("after", EXAMPLES)
    .action(async ({ by, since, until, user, queue, job, csv: asCsv, json }, command: Command) => {
      const usage = await clientOf(command).usage({ by, since, until, user, queue, job });
      report(json, usage, asCsv ? describeAsCsv : describe);
      if (usage.rows.length === 0) await noteUnknownQueue(clientOf(command), queue);
    });
}

function resourceNames({ rows }: UsageReport): string[] {
  return [...new Set(["vcores", "memory", ...rows.flatMap(({ hours }) => Object.keys(hours))])];
}

function describe(usage: UsageReport): string {
  if (usage.rows.length === 0) return "nothing ran in this period";
  const names = resourceNames(usage);
  const amount = (hours: number): string => (hours >= 1 || hours === 0 ? hours.toFixed(1) : hours.toPrecision(2));
  const percent = (part: number | undefined): string => (part === undefined ? "-" : `${Math.round(100 * part)}%`);
  const titles = names.map((name) => `${name === "memory" ? "GIB" : name.toUpperCase().replace(/S$/, "")}-HOURS`);
  const rows = usage.rows.map(({ key, name, jobs, containers, hours, measured, suggestion }) => [
    key,
    name ?? jobs,
    containers,
    ...names.map((resource) => amount(hours[resource] ?? 0)),
    percent(measured?.cpuEfficiency),
    percent(measured?.memoryEfficiency),
    suggestion ? formatResources(suggestion) : "",
  ]);
  const second = usage.by === "job" ? "NAME" : "JOBS";
  return table([
    [usage.by.toUpperCase(), second, "RUNS", ...titles, "CPU USED", "MEMORY USED", "ASK INSTEAD FOR"],
    ...rows,
  ]);
}

function describeAsCsv(usage: UsageReport): string {
  const names = resourceNames(usage);
  const titles = names.map((name) => `${name === "memory" ? "memory_gib" : name}_hours`);
  const fixed = (value: number | undefined): number | undefined => value && Number(value.toFixed(6));
  const rows = usage.rows.map(({ key, name, jobs, containers, hours, wastedVcoreHours, measured, suggestion }) => [
    key,
    name,
    jobs,
    containers,
    ...[
      ...names.map((resource) => hours[resource] ?? 0),
      wastedVcoreHours,
      measured?.cpuHours,
      measured?.peakMemoryMiB,
    ].map(fixed),
    suggestion && formatResources(suggestion),
  ]);
  const rest = ["wasted_vcore_hours", "cpu_hours_used", "peak_memory_mib", "suggested_request"];
  return csv([[usage.by, "name", "jobs", "containers", ...titles, ...rest], ...rows]);
}
