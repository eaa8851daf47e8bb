// Which TCP ports a task listens on. The kernel's tables name each listening socket by its inode, and so do the links
// among a process's open files.
import { createReadStream } from "node:fs";
import { readdir, readlink } from "node:fs/promises";
import { endianness } from "node:os";
import { createInterface } from "node:readline";
import { codeOf } from "../../model/errors.ts";

const LISTENING = "0A";
const ANY_IPV4 = "0.0.0.0";
const ANY_IPV6 = "0:0:0:0:0:0:0:0";
const LOOPBACK_IPV4 = "127.0.0.1";

export interface Listener {
  /** IPv6 addresses are written with all eight groups. */
  address: string;
  port: number;
  inode: string;
}

/** Every listening socket of this network namespace. */
export async function allListeners(): Promise<Listener[]> {
  return (await Promise.all([listenersIn("/proc/net/tcp"), listenersIn("/proc/net/tcp6")])).flat();
}

/** Those of `listeners` that one of these processes has open. */
export async function heldBy(pids: number[], listeners: Listener[]): Promise<Listener[]> {
  const unfound = new Set(listeners.map(({ inode }) => `socket:[${inode}]`));
  for (const pid of pids) {
    if (unfound.size === 0) break;
    // A process may end, or close a file, while it is looked at.
    const descriptors = await readdir(`/proc/${pid}/fd`).catch(() => []);
    const links = await Promise.all(descriptors.map((fd) => readlink(`/proc/${pid}/fd/${fd}`).catch(() => "")));
    for (const link of links) unfound.delete(link);
  }
  return listeners.filter(({ inode }) => !unfound.has(`socket:[${inode}]`));
}

/**
 * The addresses that lead to the task's `own` listeners on one port, and to none of the `others` on that port. A socket
 * that listens on every IPv6 address may or may not take IPv4 too, so both are worth a try.
 */
export function addressesOf(own: Listener[], others: Listener[]): string[] {
  const addresses = own.flatMap(({ address }) => {
    if (address === ANY_IPV4) return LOOPBACK_IPV4;
    return address === ANY_IPV6 ? ["0:0:0:0:0:0:0:1", LOOPBACK_IPV4] : address;
  });
  return [...new Set(addresses)].filter((address) => {
    const mostSpecific = [address, address.includes(":") ? ANY_IPV6 : ANY_IPV4, ANY_IPV6].find((bound) =>
      [...own, ...others].some((listener) => listener.address === bound),
    );
    return !others.some((listener) => listener.address === mostSpecific);
  });
}

/** The listening sockets come first, so the connections, which may be very many, are not read. */
async function listenersIn(table: string): Promise<Listener[]> {
  const input = createReadStream(table, { highWaterMark: 4096 });
  const listeners: Listener[] = [];
  try {
    for await (const line of createInterface({ input })) {
      const [slot, local = "", , state, , , , , , inode = ""] = line.trim().split(/ +/);
      if (slot === "sl") continue;
      if (state !== LISTENING) break;
      const [address = "", port = ""] = local.split(":");
      listeners.push({ address: addressIn(address), port: Number.parseInt(port, 16), inode });
    }
  } catch (error) {
    // The kernel may have no IPv6.
    if (codeOf(error) !== "ENOENT") throw error;
  } finally {
    input.destroy();
  }
  return listeners;
}

/** The kernel prints an address as words of 32 bits, in the machine's own order of bytes. */
function addressIn(hex: string): string {
  const bytes = Buffer.from(hex, "hex");
  if (endianness() === "LE") bytes.swap32();
  const isMappedIpv4 = bytes.toString("hex").startsWith("00000000000000000000ffff");
  if (bytes.length === 4 || isMappedIpv4) return bytes.subarray(-4).join(".");
  return Array.from({ length: 8 }, (_, group) => bytes.readUInt16BE(2 * group).toString(16)).join(":");
}
