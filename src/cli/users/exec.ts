import { constants } from "node:os";
import type { Command } from "commander";
import type { Client } from "../../client/client.ts";
import type { ExecOptions, Step } from "../../client/exec.ts";
import { note } from "../../deploy/io/notes.ts";
import type { JobId } from "../../model/ids.ts";
import type { StepExit } from "../../protocol/steps.ts";
import { writeBytes } from "../../runtime/streams/bytes.ts";
import { clientOf, withClientOptions } from "../parsing/options.ts";
import { chosenTask, type JobOrTask, jobOrTask, withTaskOptions } from "../parsing/task-options.ts";
import { LocalTerminal } from "../terminal/local-terminal.ts";
import { waitsForKeys } from "../terminal/pty-options.ts";

const FORWARDED_SIGNALS = ["SIGINT", "SIGTERM", "SIGQUIT", "SIGUSR1", "SIGUSR2"] as const;
const LEAVING_SIGNALS = ["SIGINT", "SIGTERM", "SIGQUIT", "SIGHUP"] as const;
/** As docker and kubectl ask for a terminal. */
const OTHERS_FLAGS = /^(-[it]+|--(tty|stdin|interactive))$/;
/** A second Ctrl-C within this time leaves a command that does not heed the first. */
const SECOND_INTERRUPT_MS = 1000;
const KILLED_BY_SIGNAL = 128;

const EXAMPLES = `
Examples:
  heddle exec 12 -- nvidia-smi
  heddle exec 12 --task 3 --pty -- bash
  heddle exec 12 -- tar c checkpoints >checkpoints.tar`;

export function register(program: Command): void {
  const exec = program.command("exec").description("run a command inside a running task, and exit with its code");
  endOptionsAtCommand(exec);
  withTaskOptions(withClientOptions(exec))
    .argument("<id>", "the job, or ID_N for one task", jobOrTask)
    .argument("<command...>", "reaches the task as typed, with no shell")
    .option("--pty", "give it a terminal, as a shell or an editor needs")
    .option("--no-stdin", "give it no input")
    .addHelpText("after", EXAMPLES)
    .action(async (named: JobOrTask, command: string[], { pty, stdin }, self: Command) => {
      if (command[0] === "") self.error("error: the command's first word is empty");
      if (pty && !stdin) self.error("error: a terminal has input; give --pty or --no-stdin");
      if (!pty && stdin && waitsForKeys(command)) {
        note(`${command[0]} has no terminal, so it shows no prompt; Ctrl-D ends it, and --pty gives it one`);
      }
      const options = { task: chosenTask(self, named), onWaiting: note };
      const { exitCode, message } = pty
        ? await runOnTerminal(clientOf(self), named.id, command, options)
        : await runOnPipes(clientOf(self), named.id, command, { ...options, input: stdin ? process.stdin : undefined });
      if (message) note(message);
      process.exitCode = exitCode;
    });
}

/** Options may stand on either side of the id. From the command's first word on, they are the command's own. */
function endOptionsAtCommand(exec: Command): void {
  const untilOperand = exec.passThroughOptions().parseOptions.bind(exec);
  exec.parseOptions = (words) => {
    let parsed = untilOperand(words);
    const [id, ...rest] = parsed.operands;
    if (id !== undefined) {
      const { operands, unknown } = untilOperand(rest);
      parsed = { operands: [id, ...operands], unknown };
    }
    const [flag = ""] = parsed.unknown;
    if (OTHERS_FLAGS.test(flag))
      exec.error(`error: unknown option '${flag}'; input is passed on, and --pty gives a terminal`);
    return parsed;
  };
}

async function runOnPipes(client: Client, id: JobId, command: string[], options: ExecOptions): Promise<StepExit> {
  const step = await client.exec(id, command, {
    ...options,
    onOutput: (bytes, stream) => writeBytes(process[stream], bytes),
  });
  forwardSignals(step);
  // Input that is still open would keep this process alive.
  return step.exited.finally(() => options.input?.destroy());
}

async function runOnTerminal(client: Client, id: JobId, command: string[], options: ExecOptions): Promise<StepExit> {
  const terminal = new LocalTerminal();
  const step = await client.exec(id, command, {
    ...options,
    terminal: { size: terminal.size, term: terminal.term },
    input: terminal.input,
    onOutput: (bytes) => terminal.write(bytes),
  });
  terminal.enter();
  terminal.onResize((size) => step.resize(size));
  // Before this process dies, or the user's shell would draw its prompt on an editor's screen.
  for (const name of LEAVING_SIGNALS) {
    process.on(name, () => {
      terminal.leave();
      dieOf(name);
    });
  }
  let exit: StepExit | undefined;
  try {
    exit = await step.exited;
    return exit;
  } finally {
    terminal.leave();
    if (!exit || exit.message) terminal.endLine();
  }
}

/**
 * If the command dies of a signal that was passed on, so does this process: a shell stops its loop or script only for a
 * child that did. Any other signal just ends this process, and the command is then hung up.
 */
function forwardSignals(step: Step): void {
  const sentAt = new Map<NodeJS.Signals, number>();
  for (const name of FORWARDED_SIGNALS) {
    process.on(name, () => {
      if (name === "SIGINT" && Date.now() - (sentAt.get(name) ?? 0) < SECOND_INTERRUPT_MS) dieOf(name);
      sentAt.set(name, Date.now());
      step.signal(name);
    });
  }
  process.once("exit", (code) => {
    for (const name of ["SIGINT", "SIGTERM"] as const) {
      if (sentAt.has(name) && code === KILLED_BY_SIGNAL + constants.signals[name]) dieOf(name);
    }
  });
}

function dieOf(name: NodeJS.Signals): void {
  process.removeAllListeners(name).kill(process.pid, name);
}
