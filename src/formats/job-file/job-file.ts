import { parseConstraints } from "../../model/constraints.ts";
import { parseDependencies } from "../../model/dependencies.ts";
import { parseDurationMs, parseLimitMs } from "../../model/duration.ts";
import { FieldError, HeddleError } from "../../model/errors.ts";
import { countOf, parseArray } from "../../model/indices.ts";
import type { JobAcl, JobSpec, MasterSpec, Placement, TaskGroupSpec } from "../../model/job.ts";
import { DEFAULT_TASK_RESOURCES, parseResources, type Resources } from "../../model/resources.ts";
import { parseWarning } from "../../model/signals.ts";
import { GROUP_ONLY_FIELDS, type GroupFile, type JobFile } from "./job-file-schema.ts";
import { SCRIPT_LINK, scriptCommand } from "./script-command.ts";
import { isFromFirstRelease, surroundingsOf, TASK_VARIABLES } from "./submitter.ts";

export { type JobFile, jobFileSchema } from "./job-file-schema.ts";

/** Each member is told of every other, so the cost grows with the square. */
const LARGEST_GANG = 1024;

function refuse(message: string): never {
  throw new HeddleError("invalid", message);
}

/** Names the field in whatever `read` refuses. */
function field<Written, T>(name: string, written: Written | undefined, read: (written: Written) => T): T | undefined {
  try {
    return written === undefined ? undefined : read(written);
  } catch (error) {
    if (!(error instanceof HeddleError)) throw error;
    const inner = error instanceof FieldError ? error.path : [];
    throw new FieldError([...name.split("."), ...inner], `${name}: ${error.message}`);
  }
}

export function toJobSpec(file: JobFile): JobSpec {
  const groups = groupsOf(file);
  const [first] = groups;
  if (first && file.pipeStdin) first.stdin ??= "piped";
  if (file.gang) checkGang(groups);
  if (!isFromFirstRelease(file)) checkVariables([file, ...Object.values(file.groups ?? {})]);
  const acl = (written?: Partial<JobAcl>): JobAcl | undefined => written && { users: [], groups: [], ...written };
  return {
    name: file.name ?? programName(Object.values(file.groups ?? { file })[0]),
    queue: file.queue,
    ...surroundingsOf(file),
    env: asText(file.env),
    groups,
    master: field("master", file.master, (master) => toMasterSpec(master, file)),
    priority: file.priority,
    gang: file.gang,
    after: field("after", file.after, (after) => [after].flat().flatMap(parseDependencies)),
    held: file.hold,
    requeue: file.requeue,
    startDeadlineMs: field("startDeadline", file.startDeadline, parseLimitMs),
    lifetimeMs: field("lifetime", file.lifetime, parseLimitMs),
    nodeLossMs: field("nodeLoss", file.nodeLoss, parseLimitMs),
    reservation: file.reservation,
    tags: file.tags && [...new Set(file.tags)],
    acls: file.acls && { view: acl(file.acls.view), modify: acl(file.acls.modify) },
    slurm: file.slurm,
  };
}

function groupsOf(file: JobFile): TaskGroupSpec[] {
  const shared = Object.assign({}, file, { env: undefined });
  if (!file.groups) {
    if ((file.command ?? file.script) !== undefined) return [toGroupSpec(file.master ? "master" : "main", shared)];
    if (file.master) return [];
  }
  const written = Object.entries(file.groups ?? {});
  if (written.length === 0) refuse("the job has nothing to run; give it a command, or groups");
  const misplaced = GROUP_ONLY_FIELDS.find((name) => file[name] !== undefined);
  if (misplaced) refuse(`a job with groups gives command, count and resources inside each group; move ${misplaced}`);
  return written.flatMap(([name, group]) => {
    const files = file.files && group.files ? [...file.files, ...group.files] : (file.files ?? group.files);
    return field(`groups.${name}`, group, () => toGroupSpec(name, { ...shared, ...group, files })) ?? [];
  });
}

function toGroupSpec(name: string, group: GroupFile): TaskGroupSpec {
  const array = field("array", group.array, (written) => parseArray(String(written)));
  if (array && group.count !== undefined) refuse("give count or array, not both");
  const timeLimitMs = field("timeLimit", group.timeLimit, parseLimitMs);
  const { command, files } = programOf(group);
  return {
    name,
    count: array ? countOf(array.indices) : (group.count ?? 1),
    indices: array?.indices,
    throttle: array?.throttle,
    resources: field("resources", group.resources, toTaskResources) ?? { ...DEFAULT_TASK_RESOURCES },
    command,
    files,
    env: asText(group.env),
    placement: toPlacement(group),
    opportunistic: group.opportunistic,
    retries: group.retries,
    retryDelayMs: field("retryDelay", group.retryDelay, parseDurationMs),
    service: group.service,
    timeLimitMs,
    warning: field("warning", group.warning, parseWarning),
    output: group.output,
    error: group.error,
    appendOutput: group.appendOutput,
    stdin: group.input === undefined ? undefined : { path: group.input },
  };
}

export function toTaskResources(written: NonNullable<GroupFile["resources"]>): Resources {
  const asked = { ...DEFAULT_TASK_RESOURCES, ...parseResources(written) };
  if (asked.memory === 0) refuse("memory=0 leaves a task no memory; ask for at least 1Mi");
  return Object.fromEntries(Object.entries(asked).filter(([, amount]) => amount > 0));
}

export function toPlacement(
  group: Pick<GroupFile, "partition" | "constraints" | "containerTags">,
): Placement | undefined {
  const { partition, constraints, containerTags: tags } = group;
  if ((partition ?? constraints ?? tags) === undefined) return undefined;
  return { partition, constraints: field("constraints", constraints, parseConstraints), tags };
}

export function toCommand(written: NonNullable<GroupFile["command"]>): string[] {
  const command = typeof written === "string" ? ["/bin/sh", "-c", written] : written.map(String);
  return command[0] === "" ? refuse("the command's first word is empty") : command;
}

function programOf({ command, script, files }: GroupFile): Pick<TaskGroupSpec, "command" | "files"> {
  if (script === undefined) return { command: toCommand(command ?? refuse("give it a command or a script")), files };
  if (typeof command === "string") refuse("with a script, command is the list of its arguments");
  const text = script.startsWith("#!") ? script : `#!/bin/sh\n${script}`;
  return {
    command: scriptCommand((command ?? []).map(String)),
    files: [...(files ?? []), { link: SCRIPT_LINK, source: { text } }],
  };
}

function toMasterSpec(master: NonNullable<JobFile["master"]>, file: JobFile): MasterSpec {
  const excluded = (["groups", "count", "array", "gang", "service", "retries"] as const).find((name) => file[name]);
  if (excluded) refuse(`a master is one task that asks for the others itself; leave out ${excluded}`);
  return {
    maxAttempts: master.attempts ?? 2,
    failuresValidityMs: field("failuresCountFor", master.failuresCountFor, parseLimitMs),
    keepContainers: master.keepContainers,
    expiryMs: field("expiry", master.expiry, parseLimitMs),
    launchExpiryMs: field("launchExpiry", master.launchExpiry, parseLimitMs),
  };
}

function checkVariables(owners: Pick<GroupFile, "env">[]): void {
  const name = TASK_VARIABLES.find((name) => owners.some(({ env = {} }) => name in env));
  if (name) throw new FieldError(["env", name], `env: Heddle sets ${name} for each task; use another name`);
}

function checkGang(groups: TaskGroupSpec[]): void {
  const members = groups.reduce((sum, { count }) => sum + count, 0);
  if (members > LARGEST_GANG) refuse(`a gang has at most ${LARGEST_GANG} members, and this one has ${members}`);
  for (const { throttle, opportunistic } of groups) {
    if (throttle !== undefined) refuse("a gang's tasks all run at once, so its array cannot have a % limit");
    if (opportunistic) refuse("a gang needs guaranteed room, so it cannot be opportunistic");
  }
}

function programName({ command, script }: GroupFile = {}): string {
  if (script !== undefined) return "script";
  const program = typeof command === "string" ? command.trim().split(/\s/)[0] : String(command?.[0] ?? "master");
  return program?.split("/").at(-1)?.slice(0, 256) || "job";
}

export function asText(env: GroupFile["env"] = {}): Record<string, string> {
  return Object.fromEntries(Object.entries(env).map(([name, value]) => [name, String(value)]));
}
