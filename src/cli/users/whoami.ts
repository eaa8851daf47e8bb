import type { Command } from "commander";
import { printable } from "../../deploy/io/notes.ts";
import { clientCommand, clientOf } from "../parsing/options.ts";
import { report } from "../printing/report.ts";

export function register(program: Command): void {
  clientCommand(program, "whoami", "show the user, role and groups of your token").action(
    async ({ json }, command: Command) => {
      report(json, await clientOf(command).access.whoami(), ({ user, role, groups }) =>
        printable(`${user} (${role})${groups.length > 0 ? `, in ${groups.join(", ")}` : ""}`),
      );
    },
  );
}
