import { Command } from "commander";
import { expect, test } from "vitest";
import { registerCommands } from "../../src/cli/command-table.ts";
import { addExamples } from "../../src/cli/help-examples.ts";

test("every command's help has one section of examples", async () => {
  let help = "";
  const program = new Command("heddle").enablePositionalOptions();
  await registerCommands(program.configureOutput({ writeOut: (text) => (help += text) }));
  addExamples(program);
  for (const command of program.commands) {
    help = "";
    command.outputHelp();
    expect(help.match(/^Examples?:/gm) ?? [], command.name()).toHaveLength(1);
  }
});
