import { connect } from "node:net";
import { buffer } from "node:stream/consumers";
import { expect } from "vitest";

/** A command that echoes on $HEDDLE_PORT, and writes that port to `file`. It greets an end of input with "bye". */
export function echoServer(file, host = "127.0.0.1") {
  const program = `
    const port = process.env.HEDDLE_PORT;
    const echo = (socket) => socket.on("error", () => {}).on("end", () => socket.end("bye")).pipe(socket, { end: false });
    net.createServer({ allowHalfOpen: true }, echo).listen(port, "${host}", () => fs.writeFileSync("${file}", port));`;
  return [process.execPath, "-e", program];
}

/** The port that an `echoServer` has written down. */
export async function portIn(heddle, file) {
  await expect.poll(() => heddle.lines(file)).toHaveLength(1);
  return Number(heddle.lines(file)[0]);
}

/** Starts `heddle forward` with these arguments, and waits until it is ready. */
export async function startForward(heddle, ...args) {
  const command = heddle.start(["forward", ...args]);
  await expect.poll(() => command.stdout !== "" || command.code !== undefined).toBe(true);
  expect(command.stdout, command.stderr).toMatch(/^forwarding: 127\.0\.0\.1:\d+\n$/);
  return Object.assign(command, { port: Number(command.stdout.split(":")[2]) });
}

/** Sends `content` to a local port, ends that direction, and returns all that comes back. */
export function exchange(port, content) {
  return buffer(connect({ host: "127.0.0.1", port, allowHalfOpen: true }).end(content));
}
