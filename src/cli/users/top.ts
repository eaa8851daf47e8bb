import { setTimeout as delay } from "node:timers/promises";
import type { Command } from "commander";
import type { Client } from "../../client/client.ts";
import { parseDurationMs } from "../../formats/values/duration.ts";
import { formatAmount, formatResources } from "../../model/resources.ts";
import { clientCommand, clientOf, parsedBy } from "../parsing/options.ts";
import { jobTable } from "../printing/job-table.ts";
import { report } from "../printing/report.ts";
import { table } from "../printing/table.ts";

const BAR_WIDTH = 30;
const MOST_QUEUES = 10;
const ENTER_SCREEN = "\x1b[?1049h\x1b[?25l\x1b[?7l";
const LEAVE_SCREEN = "\x1b[?7h\x1b[?25h\x1b[?1049l";

export function register(program: Command): void {
  clientCommand(program, "top", "watch the cluster live; q leaves. Off a terminal it prints once")
    .option("--every <duration>", "time between refreshes", parsedBy(parseDurationMs), 1000)
    .action(async ({ every, json }, command: Command) => {
      const client = clientOf(command);
      if (json || !process.stdout.isTTY) report(json, await look(client), describe);
      else await watch(client, Math.max(every, 200));
    });
}

type Look = Awaited<ReturnType<Client["queues"]>> &
  Pick<Awaited<ReturnType<Client["nodes"]>>, "nodes"> &
  Awaited<ReturnType<Client["jobs"]>>;

async function look(client: Client): Promise<Look> {
  const [queues, { nodes }, running, pending] = await Promise.all([
    client.queues(),
    client.nodes(),
    client.jobs({ state: "running" }),
    client.jobs({ state: "pending" }),
  ]);
  return { ...queues, nodes, jobs: [...running.jobs, ...pending.jobs] };
}

function describe({ total, queues, nodes, jobs }: Look): string {
  const [root] = queues;
  const ready = nodes.filter(({ state }) => state === "ready").length;
  const bars = Object.entries(total).map(([name, amount]) => {
    const used = root?.used[name] ?? 0;
    const bar = "|".repeat(Math.min(BAR_WIDTH, Math.round((BAR_WIDTH * used) / (amount || 1)))).padEnd(BAR_WIDTH);
    return [name, `[${bar}]`, `${formatAmount(name, used)} of ${formatAmount(name, amount)}`];
  });
  const busiest = queues
    .filter(({ leaf }) => leaf)
    .sort((a, b) => b.containers - a.containers || b.jobs - a.jobs)
    .slice(0, MOST_QUEUES)
    .map(({ path, jobs, used, pending, guaranteed }) => [
      path,
      jobs,
      ...[used, pending, guaranteed].map(formatResources),
    ]);
  return [
    `${ready} of ${nodes.length} nodes ready, ${root?.jobs ?? 0} jobs, ${root?.containers ?? 0} tasks running`,
    table(bars),
    table([["QUEUE", "JOBS", "USED", "PENDING", "GUARANTEED"], ...busiest]),
    jobTable(jobs),
  ].join("\n\n");
}

async function watch(client: Client, everyMs: number): Promise<never> {
  const { stdin, stdout } = process;
  let screen = describe(await look(client));
  process.on("exit", () => stdout.write(LEAVE_SCREEN));
  for (const signal of ["SIGINT", "SIGTERM"]) process.on(signal, () => process.exit(0));
  if (stdin.isTTY)
    stdin.setRawMode(true).on("data", (key) => ["q", "\x03"].includes(key.toString()) && process.exit(0));
  stdout.write(ENTER_SCREEN);
  for (;;) {
    stdout.write(`\x1b[H${screen.split("\n").slice(0, stdout.rows).join("\x1b[K\n")}\x1b[K\x1b[J`);
    await delay(everyMs);
    screen = describe(await look(client));
  }
}
