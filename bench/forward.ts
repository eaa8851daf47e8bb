import { type ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";
import { connect } from "node:net";
import { Readable } from "node:stream";
import type { Client } from "../src/client/client.ts";
import { runningTask } from "../src/client/streams/running-task.ts";
import { freePort } from "../src/deploy/io/ports.ts";
import { invariant } from "../src/model/errors.ts";
import { MAIN, withCluster } from "./cluster.ts";
import { median, secondsOf, spread } from "./figures.ts";
import { repeat, type Settings, show, showTarget, until } from "./measure.ts";

const MIB_A_RUN = 512;
const PIECE = Buffer.alloc(2 ** 20, "x");

/** After a "d" it sends a run's bytes. After anything else it reads to the end, and answers with their number. */
const SERVER = `
  const piece = Buffer.alloc(2 ** 20, "x");
  net.createServer({ allowHalfOpen: true }, (socket) => socket.on("error", () => {}).once("data", (first) => {
    if (first[0] === 100) stream.Readable.from(Array(${MIB_A_RUN}).fill(piece)).pipe(socket.resume());
    else socket.resume().on("end", () => socket.end(String(socket.bytesRead)));
  })).listen(process.argv[1], "127.0.0.1");`;

const PLAIN_PROXY = `
  const server = net.createServer({ allowHalfOpen: true }, (socket) => {
    socket.pipe(net.connect({ host: "127.0.0.1", port: process.argv[1], allowHalfOpen: true })).pipe(socket);
  }).listen(0, "127.0.0.1", () => console.log("forwarding: 127.0.0.1:" + server.address().port));`;

const DIRECTIONS = {
  async "from the task"(port: number): Promise<number> {
    const socket = connect(port, "127.0.0.1").end("d").resume();
    await once(socket, "end");
    return socket.bytesRead;
  },
  async "to the task"(port: number): Promise<number> {
    const socket = Readable.from(Array(MIB_A_RUN).fill(PIECE)).pipe(connect(port, "127.0.0.1"));
    return Number(String((await once(socket, "data"))[0]));
  },
};

/** One connection to a task's port through `heddle forward`, by turns with one through a plain Node TCP proxy. */
export async function run({ runs }: Settings): Promise<void> {
  for (const flags of [[], ["--cluster"]]) {
    console.log(`  ${["heddle up", ...flags].join(" ")}`);
    await withCluster(flags, (client, { home }) => compare(client, home, runs));
  }
}

async function compare(client: Client, home: string, runs: number): Promise<void> {
  const port = await freePort(0);
  const id = await client.submit({ command: [process.execPath, "-e", SERVER, port] });
  await runningTask(client, id);
  await until("the task to listen", () => isListening(port));
  const start = (...args: string[]): ChildProcess =>
    spawn(process.execPath, args, { env: { HEDDLE_HOME: home }, stdio: ["ignore", "pipe", "inherit"] });
  const proxies = [start(MAIN, "forward", String(id), `0:${port}`), start("-e", PLAIN_PROXY, String(port))];
  try {
    const [forwardPort = 0, plainPort = 0] = await Promise.all(proxies.map(localPortOf));
    for (const [direction, transfer] of Object.entries(DIRECTIONS)) {
      const rateOf = async (through: number): Promise<number> => {
        const whole = async () => invariant((await transfer(through)) === MIB_A_RUN * PIECE.length, "all bytes came");
        return MIB_A_RUN / (await secondsOf(whole));
      };
      const pairs = await repeat(runs, async () => [await rateOf(forwardPort), await rateOf(plainPort)] as const);
      const [forwarded, plain] = [pairs.map((pair) => pair[0]), pairs.map((pair) => pair[1])];
      show(direction, `forward ${spread(forwarded)} MiB/s, plain proxy ${spread(plain)} MiB/s`);
      showTarget(`forward over the plain proxy, ${direction}`, median(forwarded) / median(plain), "at least", 0.25);
    }
  } finally {
    for (const proxy of proxies) proxy.kill();
  }
}

async function localPortOf(proxy: ChildProcess): Promise<number> {
  for await (const line of proxy.stdout ?? []) return Number(String(line).split(":")[2]);
  throw new Error("a proxy ended before it listened");
}

function isListening(port: number): Promise<boolean> {
  const socket = connect(port, "127.0.0.1");
  return once(socket, "connect")
    .then(
      () => true,
      () => false,
    )
    .finally(() => socket.destroy());
}
