import { writeFileSync } from "node:fs";
import { type Command, Option } from "commander";
import { parsePastMs } from "../../formats/values/time.ts";
import { HeddleError, messageOf } from "../../model/errors.ts";
import { clientCommand, clientOf, parsedBy, resourcesOption, wholeNumber } from "../parsing/options.ts";
import { report } from "../printing/report.ts";
import type { NamedOutcome } from "./describe.ts";
import type { InputOptions } from "./inputs.ts";

const BAR_WIDTH = 30;
const EXAMPLES = `
Examples:
  heddle simulate --history 7d --queues new.yaml --compare
  heddle simulate --history 7d --nodes 12 --compare --report out.html
  heddle simulate --trace jobs.swf --nodes 64 --resources memory=16Gi,vcores=4`;

interface SimulateOptions extends InputOptions {
  compare?: boolean;
  report?: string;
  json?: boolean;
}

export function register(program: Command): void {
  const moment = parsedBy((text) => parsePastMs(text, Date.now()));
  clientCommand(program, "simulate", "replay work through the real scheduler on a virtual clock, to ask what if")
    .option(
      "--trace <file>",
      "the output of sacct --parsable2, a Standard Workload Format log, an SLS job file or a synthetic description",
    )
    .addOption(
      new Option("--history <time>", "this cluster's jobs since then, as in 7d").argParser(moment).conflicts("trace"),
    )
    .option(
      "--queues <file>",
      "the queue file to try (default: the cluster's; for a trace, one FIFO queue with backfill)",
    )
    .option("--nodes <count>", "how many nodes (default: as the source says)", wholeNumber(1, 100_000))
    .addOption(resourcesOption("what each node offers (default: as the source says)"))
    .option("--node-file <file>", "an SLS node file")
    .option("--compare", "also run without --queues, --nodes and --resources, and show both")
    .option("--baseline <file>", "the queue file to compare against")
    .option("--report <file>", "write one HTML page with charts")
    .addHelpText("after", EXAMPLES)
    .action(simulate);
}

async function simulate(options: SimulateOptions, command: Command): Promise<void> {
  if (options.trace === undefined && options.history === undefined)
    command.error("error: give --trace FILE or --history TIME");
  const { readInputs } = await import("./inputs.ts");
  const { describeRuns } = await import("./describe.ts");
  const { replay } = await import("../../simulator/replay/replay.ts");
  const { trace, present, proposed } = await readInputs(options, () => clientOf(command));
  const setups = options.compare || options.baseline ? { present, proposed } : { proposed };
  const runs = Object.entries(setups).map(([name, setup]) => ({
    name,
    outcome: replay(trace, setup, (over) => showProgress(name, over, trace.jobs.length)),
  }));
  if (process.stderr.isTTY) process.stderr.write("\r\x1b[K");
  const [last, first] = runs.toReversed().map(({ outcome: { series: _, ...figures } }) => figures);
  report(options.json, { ...last, ...(first && { present: first, proposed: last }) }, () => describeRuns(runs));
  if (options.report !== undefined) await writeReport(options.report, options.trace ?? "this cluster's history", runs);
}

function showProgress(name: string, over: number, jobs: number): void {
  const bar = "#".repeat(Math.round((BAR_WIDTH * over) / jobs)).padEnd(BAR_WIDTH, ".");
  if (process.stderr.isTTY) process.stderr.write(`\r${name} [${bar}] ${over} of ${jobs} jobs\x1b[K`);
}

async function writeReport(file: string, source: string, runs: NamedOutcome[]): Promise<void> {
  const { reportPage } = await import("./report-page.ts");
  try {
    writeFileSync(file, reportPage(source, runs));
  } catch (error) {
    throw new HeddleError("invalid", `cannot write the report: ${messageOf(error)}`);
  }
}
