import type { Command } from "commander";
import { fieldsOf, type JobFlags, withJobFlags } from "../parsing/job-flags.ts";
import { type InputFlags, inputFor, startForwarding, withInputFlags, withInputs } from "../parsing/job-inputs.ts";
import { clientCommand, clientOf } from "../parsing/options.ts";
import { exitLike, followToEnd } from "../printing/job-output.ts";
import { report } from "../printing/report.ts";
import { noteWaiting } from "../printing/waiting-text.ts";
import { checkPtyFlags, hintAtPty, type PtyFlags, withPtyFlags } from "../terminal/pty-options.ts";
import { cancelOnSignal } from "./interruption.ts";

interface RunOptions extends JobFlags, InputFlags, PtyFlags {
  stdin: boolean;
  as?: string;
  key?: string;
  label?: boolean;
  detach?: boolean;
  json?: boolean;
}

const EXAMPLES = `
Examples:
  heddle run --queue ml --resources memory=4Gi,vcores=2 -- python train.py
  heddle run --array 0-99%10 --retries 2 --output 'sweep-%a.log' -- ./sweep.sh
  heddle run --gang --count 4 --resources gpu=1 --label -- python ddp.py
  heddle run --pty --resources gpu=1 -- bash
  heddle run --detach --after 12 --time-limit 2h -- ./report.sh`;

export function register(program: Command): void {
  const description = "run a command on the cluster, stream its output and exit with its code";
  withPtyFlags(withInputFlags(withJobFlags(clientCommand(program, "run", description))))
    .option("--no-stdin", "do not pass a pipe or a file on standard input to the task")
    .argument("[command...]", "reaches the task as typed, with no shell (default: the image's own)")
    .option("-l, --label", "start each line of output with its task")
    .option("--as <user>", "submit as another user (administrators only)")
    .option("--key <key>", "a repeat with the same key within a day gives the same job")
    .option("-d, --detach", "print the job's id and return")
    .passThroughOptions()
    .addHelpText("after", EXAMPLES)
    .action(run);
}

async function run(command: string[], options: RunOptions, self: Command): Promise<void> {
  const { as, key, label } = options;
  const fields = fieldsOf(options);
  if (command.length === 0 && !fields.image) self.error("error: missing required argument 'command'");
  if (fields.port && /^\d+$/.test(command[0] ?? "")) {
    self.error("error: --port takes no number; the task finds a free port in $HEDDLE_PORT");
  }
  checkPtyFlags(self, options, fields);
  if (!options.pty) hintAtPty(command, fields);
  const client = clientOf(self);
  const onTerminal =
    options.pty && new (await import("../terminal/terminal-job.ts")).TerminalJob(client, options.ptyTimeout);
  const written = { ...fields, command: command.length > 0 ? command : undefined };
  const file = await withInputs(client, onTerminal?.withTerminal(written) ?? written, options);
  const input = options.stdin && !options.detach && !onTerminal ? await inputFor(file) : undefined;
  const submitted = client.submit({ ...file, pipeStdin: input && true }, { as, idempotencyKey: key });
  if (options.detach) return report(options.json, { id: await submitted }, ({ id }) => String(id));
  cancelOnSignal(client, submitted);
  const id = await submitted;
  const stopForwarding = input && (await startForwarding(client, id, input));
  const stopNoting = noteWaiting(client, id);
  const job = await (onTerminal?.follow(id) ?? followToEnd(client, id, { label, withOutput: !options.json }));
  stopNoting();
  stopForwarding?.();
  if (options.json) report(true, job, String);
  exitLike(job);
}
