import type { ContainerRecord, GangAddresses } from "../../../../src/protocol/jobs.ts";

export const OWN_PORT = "HEDDLE_PORT";
/** PyTorch's store listens beside rank 0, so it needs a port of its own. */
export const STORE_PORT = "MASTER_PORT";

/** Where the members of a gang find each other. The lists are by rank, and are worked out once for all members. */
export class Rendezvous {
  readonly hosts: string[];
  readonly ports: number[];
  /** As `host:port`. */
  readonly addresses: string[];
  /** The same, joined by commas. */
  readonly addressList: string;
  /** Each member's number among those on its host. */
  readonly localRanks: number[];
  /** How many members its host has. */
  readonly localSizes: number[];
  readonly storePort: number;
  readonly rankOf: (member: ContainerRecord) => number;

  constructor({ peers, storePort }: GangAddresses, rankOf: Rendezvous["rankOf"]) {
    this.storePort = storePort;
    this.rankOf = rankOf;
    this.ports = peers.map(([, port]) => port);
    // A machine's own name does not always resolve, and loopback always works.
    const isOneHost = peers.every(([host]) => host === peers[0]?.[0]);
    this.hosts = peers.map(([host]) => (isOneHost ? "127.0.0.1" : host));
    const onHost = new Map<string, number>();
    this.localRanks = this.hosts.map((host) => {
      const earlier = onHost.get(host) ?? 0;
      onHost.set(host, earlier + 1);
      return earlier;
    });
    this.localSizes = this.hosts.map((host) => onHost.get(host) ?? 1);
    this.addresses = this.hosts.map((host, rank) => `${host.includes(":") ? `[${host}]` : host}:${this.ports[rank]}`);
    this.addressList = this.addresses.join(",");
  }
}
