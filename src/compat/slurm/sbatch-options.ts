import type { Header } from "../../formats/job-file/script-headers.ts";
import { didYouMean } from "../../formats/text/spelling.ts";
import { HeddleError } from "../../model/errors.ts";

const SHORT = new Map(
  Object.entries({
    a: "array",
    A: "account",
    b: "begin",
    B: "extra-node-info",
    c: "cpus-per-task",
    C: "constraint",
    d: "dependency",
    D: "chdir",
    e: "error",
    F: "nodefile",
    G: "gpus",
    H: "hold",
    i: "input",
    J: "job-name",
    L: "licenses",
    m: "distribution",
    M: "clusters",
    n: "ntasks",
    N: "nodes",
    o: "output",
    O: "overcommit",
    p: "partition",
    q: "qos",
    s: "oversubscribe",
    S: "core-spec",
    t: "time",
    w: "nodelist",
    x: "exclude",
    k: "no-kill",
    Q: "quiet",
    v: "verbose",
    W: "wait",
  }),
);
/** Other names under which versions of sbatch know an option. */
const SYNONYMS = new Map(
  Object.entries({
    "tasks-per-node": "ntasks-per-node",
    workdir: "chdir",
    cluster: "clusters",
    share: "oversubscribe",
    "no-requeue": "requeue",
  }),
);

const names = (text: string): string[] => text.trim().split(/\s+/);

/** `fromSbatch` reads each of these. */
const HONOURED = names(`
  array begin chdir comment constraint cpus-per-gpu cpus-per-task dependency error exclude export get-user-env gpus
  gpus-per-node gpus-per-task gres hold input job-name licenses mem mem-per-cpu mem-per-gpu nice nodelist nodes ntasks
  ntasks-per-node open-mode output partition priority propagate requeue reservation signal time`);

/** Accounting, mail and tuning: the job does the same work without them. They get a warning, as unknown ones do. */
const HARMLESS = names(`
  account acctg-freq clusters cpu-freq delay-boot distribution gpu-bind gpu-freq gres-flags hint ignore-pbs
  kill-on-invalid-dep mail-type mail-user mcs-label mem-bind no-kill oom-kill-step overcommit oversubscribe parsable
  power prefer profile qos quiet reboot resv-ports segment spread-job time-min
  tres-bind use-min-nodes verbose wait wait-all-nodes wckey x11`);

/** Heddle has no match for them, and running without would not be the job meant. */
const UNHONOURED = names(`
  batch bb bbf cluster-constraint container container-id contiguous core-spec cores-per-socket deadline exclusive
  export-file extra extra-node-info gid gpus-per-socket hetjob mincpus network nodefile ntasks-per-core ntasks-per-gpu
  ntasks-per-socket packjob sockets-per-node switches test-only thread-spec threads-per-core tmp
  tres-per-task uid wrap`);

const KNOWN = [...HONOURED, ...HARMLESS, ...UNHONOURED, ...SYNONYMS.keys()];

/** They need no value. Only `--nice` takes the next word for one, if that is a number. */
const SWITCHES = new Set(names("get-user-env hold nice propagate requeue"));
const MAY_BE_EMPTY = new Set([...SWITCHES, "comment"]);

interface Option {
  name: string;
  value: string;
  line: number;
}

export interface SbatchOptions {
  /** Gives what `parse` makes of the option's last value. Its refusal names the line and the option. */
  read<T>(name: string, parse: (value: string) => T): T | undefined;
  /** One for each option that has no effect. */
  warnings: string[];
}

export function readSbatchOptions(headers: Header[]): SbatchOptions {
  const options = new Map(headers.flatMap(optionsOn).map((option) => [option.name, option]));
  return {
    read(name, parse) {
      const option = options.get(name);
      if (!option) return undefined;
      try {
        if (option.value === "" && !MAY_BE_EMPTY.has(name)) throw new HeddleError("invalid", "it needs a value");
        return parse(option.value);
      } catch (error) {
        if (!(error instanceof HeddleError)) throw error;
        return refuseOn(option.line, `--${name}${option.value && `=${option.value}`}: ${error.message}`);
      }
    },
    warnings: [...options.values()]
      .filter(({ name }) => !HONOURED.includes(name))
      .map(({ name, line }) => `line ${line}: #SBATCH ${withoutEffect(name)}`),
  };
}

function withoutEffect(name: string): string {
  if (HARMLESS.includes(name)) return `--${name} has no effect`;
  if (name.length === 1) return `-${name} is unknown, and has no effect`;
  return `--${name} is unknown, and has no effect${didYouMean(name, KNOWN)}`;
}

function refuseOn(line: number, message: string): never {
  throw new HeddleError("invalid", `line ${line}: #SBATCH ${message}`);
}

function optionsOn({ words, line }: Header): Option[] {
  const options: Option[] = [];
  const rest = [...words];
  for (let word = rest.shift(); word !== undefined; word = rest.shift()) {
    const [, long, joined, short = "", attached] = /^--([^=]+)(?:=(.*))?$|^-(\w)=?(.+)?$/.exec(word) ?? [];
    if (!long && !short && !UNHONOURED.includes(word)) refuseOn(line, `has "${word}" where an option belongs`);
    const spelt = short ? (SHORT.get(short) ?? short) : fullName(long ?? word, line);
    const name = SYNONYMS.get(spelt) ?? spelt;
    if (UNHONOURED.includes(name)) refuseOn(line, `--${name} cannot be honoured; remove it to run without`);
    const takesNext =
      name === "nice" ? /^[-+]?\d+$/.test(rest[0] ?? "") : !SWITCHES.has(name) && rest[0]?.startsWith("-") === false;
    const value = joined ?? attached ?? (takesNext ? rest.shift() : undefined) ?? "";
    if (name === "requeue" && value !== "") refuseOn(line, `--${spelt} takes no value`);
    // As one option, so that the later of the two wins.
    options.push({ name, value: spelt === "no-requeue" ? "no" : value, line });
  }
  return options;
}

/** As for sbatch, any start of a name will do that fits one option only. */
function fullName(written: string, line: number): string {
  if (KNOWN.includes(written)) return written;
  const fitting = KNOWN.filter((name) => name.startsWith(written));
  if (fitting.length > 1) refuseOn(line, `--${written} could be --${fitting.join(" or --")}; write it in full`);
  return fitting[0] ?? written;
}
