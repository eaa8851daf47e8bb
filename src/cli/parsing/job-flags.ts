import { type Command, Option } from "commander";
import type { JobFile } from "../../formats/job-file/job-file.ts";
import { parseConstraints } from "../../model/constraints.ts";
import { parseDependencies } from "../../model/dependencies.ts";
import { parseDurationMs, parseLimitMs } from "../../model/duration.ts";
import { HeddleError } from "../../model/errors.ts";
import { MOST_TASKS, parseArray } from "../../model/indices.ts";
import { parseResources } from "../../model/resources.ts";
import { parseWarning } from "../../model/signals.ts";
import { parsedBy, resourcesOption, wholeNumber } from "./options.ts";

export const priorityNumber = wholeNumber(-(2 ** 31), 2 ** 31 - 1);

/** The gateway reads the text again. Checking it here makes a mistake a usage error. */
export function checkedBy(parse: (text: string) => unknown): (text: string) => string {
  return parsedBy((text) => {
    parse(text);
    return text;
  });
}

function repeated(parse: (text: string) => string = String): (text: string, earlier?: string[]) => string[] {
  return (text, earlier = []) => [...earlier, parse(text)];
}

function assignment(text: string): void {
  if (text.indexOf("=") < 1) throw new HeddleError("invalid", "write it as NAME=VALUE");
}

/** The flags that describe a job: on `run`, on `submit`, and in a script's `#HEDDLE` lines. */
export function withJobFlags(command: Command): Command {
  const limit = checkedBy(parseLimitMs);
  return command
    .optionsGroup("What runs:")
    .option("--name <name>", "the job's name (default: the program's)")
    .option("-q, --queue <queue>", "a queue's path, or a leaf's name")
    .addOption(resourcesOption("for each task (default: memory=1Gi,vcores=1)"))
    .option("-n, --count <tasks>", "how many tasks", wholeNumber(1, MOST_TASKS))
    .addOption(
      new Option("-a, --array <indices>", "a task for each index, as in 1-9:2,20%2 (at most 2 at once)")
        .argParser(checkedBy(parseArray))
        .conflicts("count"),
    )
    .option("--gang", "all tasks start together or not at all, and learn each other's addresses")
    .option("--service", "start each task again whenever it ends")
    .option("--master", "the command asks for containers itself, through the client")
    .option("--env <name=value>", "set a variable (repeatable)", repeated(checkedBy(assignment)))
    .option("--chdir <directory>", "where the tasks run; it must exist on the node (default: here)")
    .option("--tag <tag>", "for finding the job again (repeatable)", repeated())
    .optionsGroup("When:")
    .option("-p, --priority <number>", "a larger one goes first", priorityNumber)
    .option(
      "--after <id>",
      "wait for a job's success; or failure:ID, any:ID (repeatable)",
      repeated(checkedBy(parseDependencies)),
    )
    .option("--hold", "start nothing until heddle release")
    .option("--requeue", "run a task again if it is preempted, drained or lost (the default)")
    .option("--no-requeue", "let such a task fail instead")
    .option("--retries <count>", "how often a failed task runs again", wholeNumber(0, 1000))
    .option(
      "--retry-delay <duration>",
      "before the first retry, then doubled (default: 1s)",
      checkedBy(parseDurationMs),
    )
    .option("-t, --time-limit <duration>", "for each run of a task: SIGTERM then, SIGKILL soon after", limit)
    .option(
      "--warning <signal@duration>",
      "a signal that long before the limit, as in USR1@60s",
      checkedBy(parseWarning),
    )
    .option("--start-deadline <duration>", "fail if nothing has started by then", limit)
    .option("--lifetime <duration>", "fail if the job has not ended by then", limit)
    .option("--node-loss <duration>", "how long a node may be silent before its tasks move", limit)
    .optionsGroup("Where:")
    .option("--partition <label>", "the label of the nodes to run on")
    .option(
      "-C, --constraint <rules>",
      "as in gpu.model=A100, or apart (repeatable)",
      repeated(checkedBy(parseConstraints)),
    )
    .option("--host <hosts>", "only on these")
    .option("--rack <racks>", "only in these")
    .option("--prefer-host <hosts>", "on these if they have room soon")
    .option("--prefer-rack <racks>", "in these if they have room soon")
    .option("--exclude <hosts>", "never on these")
    .option("--opportunistic", "use spare room only, and give way to all other work")
    .option("--reservation <id>", "run in room that was reserved")
    .optionsGroup("Input and output:")
    .option("-o, --output <pattern>", "write to files: %j is the job, %a the task, %g the group, %N the node")
    .option("-e, --error <pattern>", "the same for standard error (default: with the output)")
    .option("--append-output", "keep what those files hold already")
    .option("--input <file>", "a file on the node for standard input")
    .optionsGroup("Options:");
}

const LOCALITY_RULES = {
  host: "host=",
  rack: "rack=",
  preferHost: "prefer host=",
  preferRack: "prefer rack=",
  exclude: "host!=",
};
const SAME_IN_A_FILE = [
  ...["name", "queue", "resources", "count", "array", "gang", "service", "priority", "after", "hold", "retries"],
  ...["retryDelay", "timeLimit", "warning", "startDeadline", "lifetime", "nodeLoss", "partition", "opportunistic"],
  ...["reservation", "output", "error", "appendOutput", "input", "requeue"],
] as const satisfies (keyof JobFile)[];

export type JobFlags = Pick<JobFile, (typeof SAME_IN_A_FILE)[number]> &
  Partial<Record<keyof typeof LOCALITY_RULES, string>> & {
    master?: boolean;
    env?: string[];
    chdir?: string;
    tag?: string[];
    constraint?: string[];
  };

export function fieldsOf(flags: JobFlags): JobFile {
  const locality = Object.entries(LOCALITY_RULES).flatMap(([flag, rule]) => {
    const list = flags[flag as keyof typeof LOCALITY_RULES];
    return list === undefined ? [] : [rule + list.replaceAll(",", "|")];
  });
  const constraints = [...(flags.constraint ?? []), ...locality];
  const pairs = flags.env?.map((text) => [text.slice(0, text.indexOf("=")), text.slice(text.indexOf("=") + 1)]);
  return {
    ...Object.fromEntries(SAME_IN_A_FILE.map((name) => [name, flags[name]])),
    master: flags.master ? {} : undefined,
    env: pairs && Object.fromEntries(pairs),
    directory: flags.chdir,
    tags: flags.tag,
    constraints: constraints.length > 0 ? constraints : undefined,
  };
}

/** What `over` says wins, variable by variable and resource by resource. */
export function overlay(job: JobFile, over: JobFile): JobFile {
  const given = Object.fromEntries(Object.entries(over).filter(([, value]) => value !== undefined));
  const { resources, master } = job;
  return {
    ...job,
    ...((over.count ?? over.array) !== undefined && { count: undefined, array: undefined }),
    ...given,
    ...(resources &&
      over.resources && { resources: { ...parseResources(resources), ...parseResources(over.resources) } }),
    master: master ?? over.master,
    env: { ...job.env, ...over.env },
  };
}
