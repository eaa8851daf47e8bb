import { randomInt } from "node:crypto";
import { readFileSync } from "node:fs";

/** Below the range from which Linux takes the ports of outgoing connections, so none of those can take one first. */
const FIRST_PORT = 20_000;
const PORTS = 12_000;

let next = randomInt(PORTS);

/** Ports that nothing uses now. They are handed out in turn, so one that a task has yet to bind is not given twice. */
export function freePorts(count: number): number[] {
  const used = new Set(["tcp", "tcp6"].flatMap(portsInUse));
  const found: number[] = [];
  for (let tries = 0; found.length < count && tries < PORTS; tries++) {
    next = (next + 1) % PORTS;
    if (!used.has(FIRST_PORT + next)) found.push(FIRST_PORT + next);
  }
  return found;
}

function portsInUse(table: string): number[] {
  try {
    const sockets = readFileSync(`/proc/net/${table}`, "latin1").matchAll(/^ *\d+: [0-9A-F]+:([0-9A-F]{4}) /gm);
    return Array.from(sockets, ([, port]) => Number.parseInt(port ?? "", 16));
  } catch {
    // The kernel may have no IPv6.
    return [];
  }
}
