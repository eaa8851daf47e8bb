import type { JobFile } from "../../formats/job-file/job-file.ts";
import type { Header } from "../../formats/job-file/script-headers.ts";
import { parseArray } from "../../formats/values/array.ts";
import { parseDependencies } from "../../formats/values/dependencies.ts";
import { parseDurationMs } from "../../formats/values/duration.ts";
import { parseAmount, resourceName } from "../../formats/values/resources.ts";
import { parseSignal } from "../../formats/values/signals.ts";
import { HeddleError } from "../../model/errors.ts";
import { countOf } from "../../model/indices.ts";
import { jobMetadataShape } from "../../model/job-metadata.ts";
import { LIMIT_NAMES, type LimitName } from "../../model/process-limits.ts";
import type { Resources } from "../../model/resources.ts";
import { readSbatchOptions, type SbatchOptions } from "./sbatch-options.ts";

function refuse(message: string): never {
  throw new HeddleError("invalid", message);
}

/** A single-node Slurm script's headers as a job's fields. */
export function fromSbatch(headers: Header[]): { job: JobFile; warnings: string[] } {
  const options = readSbatchOptions(headers);
  const { read } = options;
  const text = (name: string): string | undefined => read(name, String);
  const { resources, models, env } = resourcesOf(options);
  const array = read("array", toArray);
  const exported = read("export", toExport);
  const lacksLogin = read("get-user-env", () => exported?.inherited !== undefined);
  read("begin", (time) => /^now(\+0+[a-z]*)?$/i.test(time) || refuse(NO_BEGIN));
  const comment = jobMetadataShape.comment.safeParse(text("comment") || undefined);
  const constraints = [
    ...models,
    ...(read("constraint", toConstraints) ?? []),
    ...(read("nodelist", (list) => [`host=${hostsOf(list)}`]) ?? []),
    ...(read("exclude", (list) => [`host!=${hostsOf(list)}`]) ?? []),
  ];
  const job: JobFile = {
    slurm: true,
    name: text("job-name"),
    comment: comment.data,
    queue: read("partition", (name) => (name.includes(",") ? refuse("give one partition, which is a queue") : name)),
    resources,
    constraints: constraints.length > 0 ? constraints : undefined,
    timeLimit: read("time", parseSlurmTimeSeconds),
    warning: read("signal", toWarning),
    array,
    after: read("dependency", toDependencies),
    output: text("output"),
    error: text("error"),
    input: text("input"),
    appendOutput: read("open-mode", (mode) => mode === "append"),
    directory: text("chdir"),
    hold: read("hold", () => true),
    reservation: text("reservation"),
    requeue: read("requeue", (value) => value !== "no"),
    priority: read("priority", toPriority) ?? read("nice", (amount) => 0 - integer(amount || "100")),
    inheritEnv: exported?.inherited,
    inheritLimits: read("propagate", toLimitNames),
    env: { ...exported?.env, ...env, ...(array && arrayEnvironment(array)) },
  };
  const warnings = [...options.warnings];
  if (lacksLogin) warnings.push(NO_LOGIN);
  // The job does the same work without it, so a comment that cannot be kept is no reason to refuse the script.
  if (comment.error) warnings.push(`#SBATCH --comment has no effect: it ${comment.error.issues[0]?.message}`);
  return { job, warnings };
}

/** A bare number is minutes. Undefined is no limit. */
export function parseSlurmTimeSeconds(written: string): number | undefined {
  if (/^(infinite|unlimited|-1)$/i.test(written)) return undefined;
  const [, days, clock = ""] =
    /^(?:(\d+)-)?(\d+(?::\d+){0,2})$/.exec(written) ?? refuse("write M, M:S, H:M:S, D-H, D-H:M or D-H:M:S");
  const parts = clock.split(":").map(Number);
  const [hours = 0, minutes = 0, seconds = 0] = days === undefined && parts.length < 3 ? [0, ...parts] : parts;
  return ((Number(days ?? 0) * 24 + hours) * 60 + minutes) * 60 + seconds || undefined;
}

function whole(written: string): number {
  return /^0*[1-9]\d{0,8}$/.test(written) ? Number(written) : refuse("give a whole number, 1 or more");
}

function integer(written: string): number {
  return /^[-+]?\d{1,9}$/.test(written) ? Number(written) : refuse("give a whole number");
}

/** The queue lowers `TOP` to its ceiling. */
function toPriority(written: string): number {
  return /^top$/i.test(written) ? 2 ** 31 - 1 : integer(written);
}

function memoryMiB(written: string): number {
  return parseAmount("memory", written) || refuse("all of a node's memory cannot be asked for; give an amount");
}

function resourcesOf(options: SbatchOptions): { resources: Resources; models: string[]; env: Record<string, string> } {
  const { read } = options;
  const isOneNode = read("nodes", (count) => /^1(-\d+)?$/.test(count) || refuse(SEVERAL_NODES));
  const perNode = read("ntasks-per-node", whole);
  const onOneNode = (count: number): number =>
    isOneNode || count <= (perNode ?? count) ? count : refuse(SEVERAL_NODES);
  const tasks = read("ntasks", (count) => onOneNode(whole(count))) ?? perNode ?? 1;
  const resources: Resources = {};
  const models: string[] = [];
  const addGeneric = (written: string, times = 1): void => {
    const [, name = "", type, count = "1"] =
      /^(?:gres[:/])?([^:]+)(?::(?!\d+$)([^:]+))?(?::(\d+))?$/.exec(written) ?? refuse("write NAME[:TYPE][:COUNT]");
    resources[resourceName(name)] = Number(count) * times;
    if (type) models.push(`${resourceName(name)}.model=${type}`);
  };
  for (const name of ["gres", "licenses"]) {
    read(name, (list) => list.split(",").map((one) => one.toLowerCase() === "none" || addGeneric(one)));
  }
  for (const name of ["gpus", "gpus-per-node", "gpus-per-task"]) {
    read(name, (count) => addGeneric(`gpu:${count}`, name === "gpus-per-task" ? tasks : 1));
  }
  const gpus = (): number => resources.gpu || refuse("the job asks for no GPUs");
  const perTask = read("cpus-per-task", whole);
  const vcores = read("cpus-per-gpu", (count) => whole(count) * gpus()) ?? tasks * (perTask ?? 1);
  const [perJob, perCpu, perGpu] = [
    read("mem", memoryMiB),
    read("mem-per-cpu", memoryMiB),
    read("mem-per-gpu", (size) => memoryMiB(size) * gpus()),
  ];
  if ([perJob, perCpu, perGpu].filter(Boolean).length > 1)
    refuse("give only one of --mem, --mem-per-cpu and --mem-per-gpu");
  const memory = perJob ?? perGpu ?? (perCpu && perCpu * vcores);
  const variables = {
    SLURM_NNODES: 1,
    SLURM_JOB_NUM_NODES: 1,
    SLURM_NODEID: 0,
    SLURM_PROCID: 0,
    SLURM_LOCALID: 0,
    SLURM_NTASKS: tasks,
    SLURM_NPROCS: tasks,
    SLURM_TASKS_PER_NODE: tasks,
    SLURM_CPUS_PER_TASK: perTask,
    SLURM_CPUS_ON_NODE: vcores,
    SLURM_JOB_CPUS_PER_NODE: vcores,
    SLURM_NTASKS_PER_NODE: perNode,
    SLURM_MEM_PER_NODE: perJob,
    SLURM_MEM_PER_CPU: perCpu,
    SLURM_GPUS: resources.gpu,
    SLURM_GPUS_ON_NODE: resources.gpu,
  };
  const env = Object.entries(variables).flatMap(([name, value]) =>
    value === undefined ? [] : [[name, String(value)]],
  );
  return { resources: { ...resources, vcores, ...(memory && { memory }) }, models, env: Object.fromEntries(env) };
}

const SEVERAL_NODES = "a script runs on one node; for several, use heddle run --gang --count N";
const NO_BEGIN = "a later start cannot be honoured; use --hold, and heddle release when the time has come";
const NO_LOGIN = "#SBATCH --get-user-env has no effect; for a login environment, start the script with #!/bin/bash -l";

/** Slurm also takes the indices in brackets. */
function toArray(written: string): string {
  const array = written.replace(/^\[(.*)\]/, "$1");
  parseArray(array);
  return array;
}

/** The variables that `--export` sets, and those that it lets the job inherit, if not all. */
function toExport(written: string): { env: Record<string, string>; inherited?: string[] } {
  if (/^(NONE|NIL)$/i.test(written)) return { env: {}, inherited: [] };
  const entries = written.split(",").filter((entry) => entry !== "");
  const variables = entries.filter((entry) => entry.toUpperCase() !== "ALL");
  const env: Record<string, string> = {};
  const inherited: string[] = [];
  for (const variable of variables) {
    const [, name = "", value] =
      /^(?!NONE$|NIL$)([A-Za-z_]\w*)(?:=(.*))?$/.exec(variable) ?? refuse("write NONE, or [ALL,]NAME[=VALUE],...");
    if (value === undefined) inherited.push(name);
    else env[name] = value;
  }
  return variables.length < entries.length ? { env } : { env, inherited };
}

/** Undefined is all of them. */
function toLimitNames(written: string): LimitName[] | undefined {
  if (/^(ALL)?$/i.test(written)) return undefined;
  if (/^NONE$/i.test(written)) return [];
  return written
    .toLowerCase()
    .split(",")
    .map((word) => LIMIT_NAMES.find((name) => name === word) ?? refuse(`choose from ${LIMIT_NAMES.join(", ")}`));
}

function arrayEnvironment(written: string): Record<string, string> {
  const { indices } = parseArray(written);
  return {
    SLURM_ARRAY_TASK_COUNT: String(countOf(indices)),
    SLURM_ARRAY_TASK_MIN: String(indices[0]?.[0]),
    SLURM_ARRAY_TASK_MAX: String(indices.at(-1)?.[1]),
    SLURM_ARRAY_TASK_STEP: String(indices.length === 1 ? indices[0]?.[2] : 1),
  };
}

/** A feature is an attribute that the node has, and `NAME:VALUE` one with that value. */
function toConstraints(written: string): string[] {
  const rules = written.split(/[&,]/);
  if (/[[\]()*]/.test(written) || (rules.length > 1 && written.includes("|"))) {
    refuse("only features joined all by & or all by | can be honoured");
  }
  const eitherOf = (rule: string): string =>
    rule
      .split("|")
      .map((feature) => feature.replace(":", "="))
      .join(" or ");
  return rules.map((rule) => (rule.includes("=") ? rule : eitherOf(rule)));
}

function hostsOf(list: string): string {
  const hosts = (list.match(/(?:[^,[]|\[[^\]]*\])+/g) ?? []).flatMap((host) => {
    const [, before, ranges, after] = /^(.*)\[(.*)\](.*)$/.exec(host) ?? [];
    if (ranges === undefined) return [host];
    return ranges.split(",").flatMap((range) => {
      const [, first = "", last = first] = /^(\d+)(?:-(\d+))?$/.exec(range) ?? refuse(`${range} is not a range`);
      const length = Number(last) - Number(first) + 1;
      if (length < 1 || length > 10_000) refuse(`${range} is not a range of 1 to 10000 hosts`);
      return Array.from({ length }, (_, at) => before + String(Number(first) + at).padStart(first.length, "0") + after);
    });
  });
  return hosts.join("|");
}

function toDependencies(written: string): string[] {
  const parts = /^\d+$/.test(written) ? [`afterany:${written}`] : written.split(",");
  if (!parts.every((part) => /^after(ok|notok|any)(:\d+)+$/i.test(part))) {
    refuse("only afterok, afternotok and afterany with whole jobs' ids can be honoured");
  }
  return parts.flatMap(parseDependencies).map(({ on, job }) => `${on}:${job}`);
}

function toWarning(written: string): string {
  const [, flags = "", signal = "", before = "60"] =
    /^(?:([RB]{1,2}):)?(\w+)(?:@(.+))?$/i.exec(written) ?? refuse("write [B:]SIGNAL[@SECONDS], as in B:USR1@60");
  if (parseDurationMs(before) > 65_535_000) refuse("a signal comes at most 65535 seconds before the limit");
  // R: only permits the job to overlap a reservation, which it need not do.
  return `${/B/i.test(flags) ? "shell" : "children"}:${parseSignal(signal)}@${before}`;
}
