import type { Command } from "commander";

type CommandModule = { register(program: Command): void };

const CHANGES = ["hold", "release", "move", "priority", "lifetime", "scale", "signal", "resize"];
const loadChanges = (): Promise<CommandModule> => import("./commands/change.ts");

/** Only the command that was asked for is loaded, which keeps the quick ones quick. */
const COMMANDS = new Map<string, () => Promise<CommandModule>>([
  ["up", () => import("./commands/up.ts")],
  ["run", () => import("./commands/run.ts")],
  ["submit", () => import("./commands/submit.ts")],
  ["wait", () => import("./commands/wait.ts")],
  ["logs", () => import("./commands/logs.ts")],
  ["cancel", () => import("./commands/cancel.ts")],
  ["status", () => import("./commands/status.ts")],
  ["events", () => import("./commands/events.ts")],
  ["rerun", () => import("./commands/rerun.ts")],
  ["requeue", () => import("./commands/requeue.ts")],
  ...CHANGES.map((name) => [name, loadChanges] as const),
  ["why", () => import("./commands/why.ts")],
  ["jobs", () => import("./commands/jobs.ts")],
  ["simulate", () => import("./commands/simulate.ts")],
  ["usage", () => import("./commands/usage.ts")],
  ["top", () => import("./commands/top.ts")],
  ["console", () => import("./commands/console.ts")],
  ["nodes", () => import("./commands/nodes.ts")],
  ["queues", () => import("./commands/queues.ts")],
  ["preemption", () => import("./commands/preemption.ts")],
  ["reservations", () => import("./commands/reservations.ts")],
  ["cluster", () => import("./commands/cluster.ts")],
  ["token", () => import("./commands/token.ts")],
  ["whoami", () => import("./commands/whoami.ts")],
  ["audit", () => import("./commands/audit.ts")],
  ["init", () => import("./commands/init.ts")],
  ["backup", () => import("./commands/backup.ts")],
  ["restore", () => import("./commands/restore.ts")],
  ["manager", () => import("./commands/manager.ts")],
  ["gateway", () => import("./commands/gateway.ts")],
  ["agent", () => import("./commands/agent.ts")],
  ["completion", () => import("./commands/completion.ts")],
]);

/** Without the name of a command, all of them. */
export async function registerCommands(program: Command, name = ""): Promise<void> {
  const asked = COMMANDS.get(name);
  for (const load of asked ? [asked] : new Set(COMMANDS.values())) (await load()).register(program);
}
