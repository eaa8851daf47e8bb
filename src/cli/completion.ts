import { Argument, Command } from "commander";
import { registerCommands } from "./command-table.ts";
import { completionScript, SHELLS } from "./completion-scripts.ts";
import { withClientOptions } from "./parsing/options.ts";

export function register(program: Command): void {
  program
    .command("completion")
    .description("print a script that completes commands and flags in your shell")
    .addArgument(new Argument("[shell]").choices(SHELLS).default("bash"))
    .addHelpText(
      "after",
      '\nExamples:\n  eval "$(heddle completion bash)"\n  eval "$(heddle completion zsh)"\n  heddle completion fish | source',
    )
    .action(async (shell: (typeof SHELLS)[number]) => {
      const whole = withClientOptions(new Command("heddle").enablePositionalOptions()).option("-V, --version");
      await registerCommands(whole);
      console.log(completionScript(shell, whole));
    });
}
