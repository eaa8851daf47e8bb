import { bytes, enumeration, int32, message, sint32, text, uint32 } from "../encoding/protobuf.ts";

export const PROTOCOLS = {
  client: "org.apache.hadoop.yarn.api.ApplicationClientProtocolPB",
  master: "org.apache.hadoop.yarn.api.ApplicationMasterProtocolPB",
  node: "org.apache.hadoop.yarn.api.ContainerManagementProtocolPB",
  administration: "org.apache.hadoop.yarn.server.api.ResourceManagerAdministrationProtocolPB",
  availability: "org.apache.hadoop.ha.HAServiceProtocol",
};

export const IPC_VERSION = 9;
/** Call ids below 0 mark the frames that are not calls. */
export const CALL_IDS = { unknown: -1, context: -3, ping: -4, sasl: -33 };
export const AUTHENTICATION_BYTES = { simple: 0, sasl: 0xdf };

export const RequestHeader = message({
  kind: [1, enumeration({ builtin: 0, writable: 1, protobuf: 2 })],
  callId: [3, sint32],
  clientId: [4, bytes],
  retryCount: [5, sint32],
});

export const MethodHeader = message({ method: [1, text], protocol: [2, text], version: [3, int32] });

export const ReplyHeader = message({
  callId: [1, uint32],
  status: [2, enumeration({ success: 0, error: 1, fatal: 2 })],
  version: [3, uint32],
  exception: [4, text],
  message: [5, text],
  detail: [6, enumeration({ application: 1, badHeader: 12, unauthorized: 15 })],
  clientId: [7, bytes],
  retryCount: [8, sint32],
});

export const ConnectionContext = message({
  users: [2, message({ effective: [1, text], real: [2, text] })],
  protocol: [3, text],
});

const Mechanism = message({
  method: [1, text],
  mechanism: [2, text],
  protocol: [3, text],
  serverId: [4, text],
  challenge: [5, bytes],
});

export const Sasl = message({
  state: [2, enumeration({ success: 0, negotiate: 1, initiate: 2, challenge: 3, response: 4, wrap: 5 })],
  token: [3, bytes],
  mechanisms: [4, Mechanism, "list"],
});
