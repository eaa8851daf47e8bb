import { type AddressInfo, createServer } from "node:net";
import { listenError } from "../../gateway/http/listen-error.ts";

export const LOOPBACK = "127.0.0.1";

/** Checks the port before anything starts, and turns 0 into one that a restarted child can keep. */
export function freePort(port: number): Promise<number> {
  return new Promise((resolve, reject) => {
    const server = createServer().on("error", (error) => reject(listenError(error, LOOPBACK, port)));
    server.listen(port, LOOPBACK, () => {
      const { port: found } = server.address() as AddressInfo;
      server.close(() => resolve(found));
    });
  });
}
