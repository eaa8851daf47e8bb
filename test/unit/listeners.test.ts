import { expect, test } from "vitest";
import { addressesOf } from "../../src/agent/ports/listeners.ts";

const ANY_IPV6 = "0:0:0:0:0:0:0:0";
const LOOPBACK_IPV6 = "0:0:0:0:0:0:0:1";
const at = (addresses) => addresses.map((address) => ({ address, port: 8888, inode: address }));

test.each([
  ["at its own address", ["192.0.2.7"], [], ["192.0.2.7"]],
  ["on loopback, if it listens everywhere", ["0.0.0.0"], [], ["127.0.0.1"]],
  ["by either family, if it listens on all of IPv6", [ANY_IPV6], [], [LOOPBACK_IPV6, "127.0.0.1"]],
  ["not by the family that another program has", [ANY_IPV6], ["0.0.0.0"], [LOOPBACK_IPV6]],
  ["not at an address that it shares", ["127.0.0.1"], ["127.0.0.1"], []],
  ["not where another program's address is more specific", ["0.0.0.0"], ["127.0.0.1"], []],
  ["nowhere, if only another program listens", [], ["0.0.0.0"], []],
])("a task is reached %s", (_, own, others, expected) => {
  expect(addressesOf(at(own), at(others))).toEqual(expected);
});
