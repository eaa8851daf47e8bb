/** The name of a submitted script in its task's private directory. */
export const SCRIPT_LINK = "heddle-script";

/** Through a shell and not a placeholder, which would be replaced in the arguments and the environment too. */
const STARTER = ["/bin/sh", "-c", `exec "$HEDDLE_WORK_DIR/${SCRIPT_LINK}" "$@"`, "sh"];

/** The command that runs a submitted script on an agent of any release. */
export function scriptCommand(args: string[]): string[] {
  return [...STARTER, ...args];
}

/** Takes /bin/sh out of a script's command, since dash drops exported bash functions from the environment. */
export function withoutStarter(command: string[], workDirectory: string): string[] {
  const isScript = STARTER.every((word, at) => command[at] === word);
  return isScript ? [`${workDirectory}/${SCRIPT_LINK}`, ...command.slice(STARTER.length)] : command;
}
