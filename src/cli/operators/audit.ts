import type { Command } from "commander";
import { parseDurationMs } from "../../formats/values/duration.ts";
import { clientCommand, clientOf, parsedBy, wholeNumber } from "../parsing/options.ts";
import { report } from "../printing/report.ts";
import { table } from "../printing/table.ts";

export function register(program: Command): void {
  clientCommand(program, "audit", "show who changed what, newest first")
    .option("--user <name>", "only this user's")
    .option("--since <duration>", "only as far back as this, such as 2h", parsedBy(parseDurationMs))
    .option("--containers", "also the grant and release of each container that has ended")
    .option("--limit <count>", "at most this many", wholeNumber(1, 10_000), 100)
    .action(async ({ json, user, since, containers, limit }, command: Command) => {
      const query = { user, containers, limit, since: since === undefined ? since : Math.max(0, Date.now() - since) };
      report(json, await clientOf(command).access.audit(query), ({ entries }) =>
        table([
          ["TIME", "USER", "ACTION", "OUTCOME", "DETAILS"],
          ...entries.map(({ at, user, action, outcome, details = "" }) => [
            new Date(at).toISOString(),
            user,
            action,
            outcome,
            details,
          ]),
        ]),
      );
    });
}
