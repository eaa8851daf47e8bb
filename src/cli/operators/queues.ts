import type { Command } from "commander";
import type { QueuesView } from "../../api/queues.ts";
import { formatResources } from "../../model/resources.ts";
import { clientCommand, clientOf } from "../parsing/options.ts";
import { describeQueueUsage, findQueue } from "../printing/queue-usage.ts";
import { report } from "../printing/report.ts";
import { table } from "../printing/table.ts";
import { registerFileCommands } from "./queue-files.ts";

export function register(program: Command): void {
  const queues = clientCommand(program, "queues", "show the queues with their shares and use");
  queues.action(async ({ json }, command: Command) => report(json, await clientOf(command).queues(), describe));
  clientCommand(queues, "show", "show one queue's figures by partition and user")
    .argument("<queue>", "its path, or its last name")
    .action(async (name: string, _, command: Command) =>
      report(command.optsWithGlobals().json, findQueue(await clientOf(command).queues(), name), describeQueueUsage),
    );
  registerFileCommands(queues);
}

function describe({ queues }: QueuesView): string {
  const rows = queues.map(({ path, state, jobs, used, pending, guaranteed, maximum }) => [
    path,
    state,
    jobs,
    ...[used, pending, guaranteed, maximum].map(formatResources),
  ]);
  return table([["QUEUE", "STATE", "JOBS", "USED", "PENDING", "GUARANTEED", "MAXIMUM"], ...rows]);
}
