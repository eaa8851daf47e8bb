import { type Command, InvalidArgumentError } from "commander";
import { forwardPort } from "../../client/forward.ts";
import { runningTask } from "../../client/streams/running-task.ts";
import { note } from "../../deploy/io/notes.ts";
import { clientCommand, clientOf } from "../parsing/options.ts";
import { chosenTask, type JobOrTask, jobOrTask, withTaskOptions } from "../parsing/task-options.ts";

const LARGEST_PORT = 65_535;
/** A browser opens many connections at once, and they all fail alike. */
const REPEAT_AFTER_MS = 10_000;

const EXAMPLES = `
Examples:
  heddle forward 12 6006        the task's port 6006, at 127.0.0.1:6006
  heddle forward 12_3 0:6006    that of task 3, at a free local port
  heddle forward 12 8888:       the port that --port gave the task, at 127.0.0.1:8888`;

interface Ports {
  localPort?: number;
  port?: number;
}

export function register(program: Command): void {
  withTaskOptions(clientCommand(program, "forward", "reach a port of a running task through a port of this machine"))
    .argument("<id>", "the job, or ID_N for one task", jobOrTask)
    .argument(
      "[ports]",
      "[LOCAL:]PORT. PORT defaults to the task's $HEDDLE_PORT, and LOCAL to PORT; LOCAL 0 picks a free one",
      parsePorts,
    )
    .addHelpText("after", EXAMPLES)
    .action(async (named: JobOrTask, ports: Ports | undefined, { json }, command: Command) => {
      const client = clientOf(command);
      const container = await runningTask(client, named.id, chosenTask(command, named), { onWaiting: note });
      const { job, group, task, node } = container;
      const { localPort, port = container.port } = ports ?? {};
      if (port === undefined) {
        command.error(`error: job ${job} was not started with --port; name the port on which its task listens`);
      }
      const forwarding = await forwardPort(client, container, port, { localPort, onProblem: withoutRepeats(note) });
      const address = `127.0.0.1:${forwarding.localPort}`;
      console.log(json ? JSON.stringify({ address, job, group, task, node, port }) : `forwarding: ${address}`);
      if (localPort === undefined && forwarding.localPort !== port) {
        note(`the task runs on this machine and needs port ${port} itself, so a free one leads to it`);
      }
      const { listening } = forwarding;
      if (!listening.includes(port)) {
        const others = listening.length > 0 ? `; it listens on ${listening.join(", ")}` : "";
        note(`task ${task} of job ${job} does not listen on port ${port} yet${others}`);
      }
      await forwarding.ended;
      note(`task ${task} of job ${job} has ended`);
    });
}

/** It also reads ssh's `8888:localhost:8888` and kubectl's `:8888`. A lone 0 can only be meant as the local port. */
function parsePorts(text: string): Ports {
  if (text === "0") return { localPort: 0 };
  const plain = text.replace(/^(\d+):(?:localhost|127\.0\.0\.1):/, "$1:").replace(/^:(?=\d)/, "0:");
  const [, local, remote] = /^(?:(\d+):)?(\d+)?$/.exec(plain) ?? [];
  const [localPort, port] = [local, remote].map((digits) => (digits === undefined ? undefined : Number(digits)));
  const isInRange = port !== 0 && Math.max(localPort ?? 0, port ?? 0) <= LARGEST_PORT;
  if ((local ?? remote) !== undefined && isInRange) return { localPort, port };
  throw new InvalidArgumentError(`Give PORT or LOCAL:PORT, as in 8888 or 0:8888; a port is from 1 to ${LARGEST_PORT}.`);
}

function withoutRepeats(tell: (message: string) => void): (message: string) => void {
  let last = { message: "", at: 0 };
  return (message) => {
    if (message === last.message && Date.now() - last.at < REPEAT_AFTER_MS) return;
    last = { message, at: Date.now() };
    tell(message);
  };
}
