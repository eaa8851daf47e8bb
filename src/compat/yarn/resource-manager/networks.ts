import { BlockList, isIP } from "node:net";
import { HeddleError } from "../../../model/errors.ts";

export const LOOPBACK_NETWORKS = ["127.0.0.0/8", "::1"];

const familyOf = (address: string) => (isIP(address) === 6 ? "ipv6" : "ipv4");

export function isNetwork(written: string): boolean {
  const [, address = "", bits = "0"] = /^([^/]+)(?:\/(\d{1,3}))?$/.exec(written) ?? [];
  return isIP(address) !== 0 && Number(bits) <= (isIP(address) === 6 ? 128 : 32);
}

/** Returns a test of whether an address is one of these, or lies in one of these ranges, such as `10.0.0.0/8`. */
export function networkTest(networks: string[]): (address: string) => boolean {
  const list = new BlockList();
  for (const network of networks) {
    if (!isNetwork(network))
      throw new HeddleError("invalid", `"${network}" is not a network; write it like 10.1.0.0/16`);
    const [address = "", bits] = network.split("/");
    if (bits === undefined) list.addAddress(address, familyOf(address));
    else list.addSubnet(address, Number(bits), familyOf(address));
  }
  return (address) => isIP(address) !== 0 && list.check(address, familyOf(address));
}
