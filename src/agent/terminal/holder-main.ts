// The entry point of a terminal's holder. See holder.ts.
import { existsSync, rmSync } from "node:fs";
import { createServer } from "node:net";
import { messageOf } from "../../model/errors.ts";
import type { FromTerminal } from "../../protocol/terminal.ts";
import { serveStream } from "../../runtime/streams/stream.ts";
import { Holder, type HolderSetup, type ToHolder } from "./holder.ts";
import { PseudoTerminal } from "./pseudo-terminal.ts";
import { streamOverSocket } from "./socket-stream.ts";

const CHECK_MS = 1000;

function hold({ socket, spec, owner }: HolderSetup): void {
  const terminal = new PseudoTerminal(spec, owner);
  const holder = new Holder(terminal, spec.timeoutMs);
  // Without its socket no agent could ever reach it.
  const exitIfDone = (): void => {
    if (!holder.isDone && existsSync(socket)) return;
    rmSync(socket, { force: true });
    process.exit(0);
  };
  rmSync(socket, { force: true });
  const server = createServer((connection) => {
    connection.on("close", exitIfDone);
    void serveStream(streamOverSocket<ToHolder, FromTerminal>(connection), (stream) => holder.serve(stream));
  });
  server.listen({ path: socket }, () => {
    setInterval(exitIfDone, CHECK_MS);
    console.log(terminal.path);
  });
}

try {
  process.title = "heddle-terminal";
  hold(JSON.parse(process.argv[2] ?? ""));
} catch (error) {
  console.error(messageOf(error));
  process.exit(1);
}
