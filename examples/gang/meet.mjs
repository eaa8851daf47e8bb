// heddle run --gang --count 4 --label -- node meet.mjs
// Every member listens on its own port, and sends its rank to every other.
import { once } from "node:events";
import { connect, createServer } from "node:net";
import { text } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";

const { RANK, HEDDLE_PORT, HEDDLE_PEERS } = process.env;
const others = HEDDLE_PEERS.split(",").filter((_, rank) => rank !== Number(RANK));

const heard = [];
const server = createServer(async (socket) => {
  if (heard.push(await text(socket)) === others.length) server.close();
});
const allHeard = once(server.listen(Number(HEDDLE_PORT)), "close");

async function greet(address) {
  const [, host, port] = /^\[?(.*?)\]?:(\d+)$/.exec(address);
  for (;;) {
    try {
      const socket = connect(Number(port), host);
      await once(socket, "connect");
      return socket.end(RANK);
    } catch {
      // It has its container, but may not listen yet.
      await sleep(50);
    }
  }
}

await Promise.all([allHeard, ...others.map(greet)]);
console.log(`heard from ${heard.sort().join(" ")}`);
