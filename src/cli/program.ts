import { Command, CommanderError } from "commander";
import { didYouMean } from "../formats/text/spelling.ts";
import { codeOf, HeddleError, messageOf } from "../model/errors.ts";
import { addExamples } from "./help-examples.ts";
import { withClientOptions } from "./parsing/options.ts";

/** Runs the command line with the commands that `register` adds, and turns a failure into a message and an exit code. */
export async function execute(register: (program: Command) => unknown): Promise<void> {
  // A reader that has seen enough, as `head` has, is no error.
  process.stdout.on("error", (error) => {
    if (codeOf(error) === "EPIPE" || codeOf(error) === "ECONNRESET") process.exit(0);
    console.error(`heddle: cannot write the output: ${messageOf(error)}`);
    process.exit(1);
  });
  const program = new Command("heddle")
    .description("Shares Linux machines between teams.")
    .enablePositionalOptions()
    .configureOutput({ outputError: (text, write) => write(text.replace(/^error:/, "heddle:")) })
    .hook("preSubcommand", refuseUnknownVerb)
    .exitOverride();
  withClientOptions(program).option("-V, --version", "print the version");
  try {
    await register(program);
    addExamples(program);
    await program.parseAsync();
  } catch (error) {
    if (error instanceof CommanderError) process.exit(error.exitCode === 0 ? 0 : 2);
    console.error(`heddle: ${messageOf(error)}`);
    if (process.env.HEDDLE_LOG === "debug" && !(error instanceof HeddleError)) console.error(error);
    process.exit(1);
  }
}

/** Commander takes a misspelt verb for a surplus argument if the command, like `queues`, also acts by itself. */
function refuseUnknownVerb(program: Command, command: Command): void {
  const verbs = command.commands.map((child) => child.name());
  const words = program.args.slice(1, command.registeredArguments.length + 2);
  const [verb = ""] = words;
  const isSurplus = words.length > command.registeredArguments.length && !words.some((word) => word.startsWith("-"));
  if (verbs.length === 0 || !isSurplus || verb === "help" || verbs.includes(verb)) return;
  command.error(
    `error: unknown command '${verb}'${didYouMean(verb, verbs)}; heddle ${command.name()} has ${verbs.join(", ")}`,
  );
}
