import { hostname, networkInterfaces } from "node:os";
import { isLoopback } from "../runtime/loopback.ts";
import type { Transport } from "./transport.ts";

/** Whether this process runs on that node's machine, going by the host's name. False if the cluster does not say. */
export async function isThisMachine(transport: Transport, node: string): Promise<boolean> {
  const patienceMs = { unreachable: 0, unavailable: 0, proxy: 0 };
  const view = await transport.call("GET /v1/nodes/:name", { params: { name: node }, patienceMs }).catch(() => {});
  if (!view) return false;
  const { host } = view.node;
  if (isLoopback(host)) return isLoopback(new URL(transport.url).hostname);
  const addresses = Object.values(networkInterfaces()).flat();
  return addresses.some((one) => one?.address === host) || withoutDomain(host) === withoutDomain(hostname());
}

function withoutDomain(host: string): string {
  return host.toLowerCase().replace(/\..*/, "");
}
