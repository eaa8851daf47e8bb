import type { Command } from "commander";
import { printable } from "../../deploy/io/notes.ts";
import { clientCommand, clientOf, jobId } from "../parsing/options.ts";

export function register(program: Command): void {
  clientCommand(program, "events", "print what has happened to a job; with --json, a line for each event")
    .argument("<id>", "the job", jobId)
    .option("-f, --follow", "go on until the job finishes")
    .addHelpText("after", "\nExample:\n  heddle events 12 --follow")
    .action(async (id: number, { follow = false, json }, command: Command) => {
      for await (const event of clientOf(command).events(id, { follow })) {
        const line = `${new Date(event.at).toISOString()}  ${event.kind.padEnd(10)}  ${printable(event.message)}`;
        console.log(json ? JSON.stringify(event) : line);
      }
    });
}
