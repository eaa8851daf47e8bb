// The last steps of a start in an image: the variables, the directory, and the program itself.
import { isPlainVariable, quote } from "../../launch/launch-script.ts";
import { fail, hostProgram, words } from "./sandbox.ts";
import type { SandboxTools } from "./sandbox-tools.ts";

/** They are meant for the image's C library, and would upset the node's programs that make the sandbox. */
const FOR_THE_C_LIBRARY = /^(LD_.*|LC_.*|LANG|LANGUAGE|LOCPATH|GCONV_PATH|GLIBC_TUNABLES)$/;
const SIF_ENVIRONMENT = "/.singularity.d/env";

/** How every program of one task enters its image. It is kept in the task's record. */
export interface Entry {
  /** Where it starts, if not in the directory in which it was started on the node. */
  directory?: string;
  /** Of a SIF, whose scripts set its variables: the names that they may change. */
  sif?: { overridable: string[] };
  /** The directory of the GPU driver's libraries. */
  libraries?: string;
}

export interface EntryScript {
  /** It runs its arguments. */
  script: string;
  /** What the commands that lead to it may be started with. The script sets the rest. */
  env: Record<string, string>;
}

export function entryScript(
  tools: SandboxTools,
  entry: Entry,
  command: string[],
  env: Record<string, string>,
): EntryScript {
  const variables = Object.entries(env);
  const plain = variables.filter(([name]) => isPlainVariable(name));
  const assignments = (list: string[][]): string => words(list.map(([name, value]) => `${name}=${value}`));
  const forLibrary = plain.filter(([name]) => FOR_THE_C_LIBRARY.test(name));
  const special = variables.filter(([name]) => !isPlainVariable(name));
  const viaEnv = special.length > 0 ? `${words(hostProgram(tools, "env"))} -- ${assignments(special)} ` : "";
  const directory = entry.directory === undefined ? '"$__heddle_directory"' : quote(entry.directory);
  const lines = [
    `cd -- ${directory} || ${fail("cannot enter its directory in the image")}`,
    "unset OLDPWD",
    // bash would complain of a locale that the image lacks.
    `export PWD ${assignments(forLibrary)} 2>/dev/null`,
    ...(entry.sif ? sifEnvironment(entry.sif.overridable, plain) : []),
    ...(entry.libraries
      ? [`export LD_LIBRARY_PATH=\${LD_LIBRARY_PATH:+$LD_LIBRARY_PATH:}${quote(entry.libraries)}`]
      : []),
    ...checkProgram(command[0] ?? ""),
    "shopt -s execfail",
    // The braces bring the report back if the program cannot start.
    `{ exec -- ${viaEnv}"$@"; } 4>&-`,
    fail(`cannot run ${command[0]}: the image may lack its interpreter, or the C library that it was built for`),
  ];
  return { script: lines.join("\n"), env: Object.fromEntries(plain.filter(([name]) => !FOR_THE_C_LIBRARY.test(name))) };
}

/** As under Apptainer, the image's scripts win over the submitter's shell, and lose to what the job has set itself. */
function sifEnvironment(overridable: string[], variables: [string, string][]): string[] {
  const kept = variables.filter(([name]) => !overridable.includes(name)).map(([name]) => `"${name}=$${name}"`);
  return [
    `__heddle_kept=(${kept.join(" ")}) __heddle_command=("$@")`,
    `for __heddle_file in ${SIF_ENVIRONMENT}/*.sh; do [[ -f $__heddle_file ]] && . "$__heddle_file"; done 4>&-`,
    `set +eu -- "\${__heddle_command[@]}"`,
    `export PWD "\${__heddle_kept[@]}" 2>/dev/null`,
  ];
}

function checkProgram(program: string): string[] {
  if (!program.includes("/")) {
    return [`type -P -- "$1" >/dev/null || ${fail(`cannot run ${program}: not found in the image's PATH`, 127)}`];
  }
  return [
    `[[ -e $1 ]] || ${fail(`cannot run ${program}: no such file in the image; --mount adds the node's files`, 127)}`,
    `[[ -f $1 && -x $1 ]] || ${fail(`cannot run ${program}: not executable`)}`,
  ];
}
