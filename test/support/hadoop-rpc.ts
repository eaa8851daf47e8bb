import { once } from "node:events";
import { connect } from "node:net";
import { onTestFinished } from "vitest";
import { splitMessages } from "../../src/compat/yarn/encoding/protobuf.ts";
import { frameOf } from "../../src/compat/yarn/rpc/connection.ts";
import { proofOf } from "../../src/compat/yarn/rpc/digest.ts";
import { byteStreamOf } from "../../src/compat/yarn/rpc/server.ts";
import { ADMINISTRATION, AVAILABILITY } from "../../src/compat/yarn/schemas/administration.ts";
import { CLIENT } from "../../src/compat/yarn/schemas/client.ts";
import { MASTER } from "../../src/compat/yarn/schemas/master.ts";
import { NODE } from "../../src/compat/yarn/schemas/node.ts";
import {
  CALL_IDS,
  ConnectionContext,
  MethodHeader,
  PROTOCOLS,
  ReplyHeader,
  RequestHeader,
  Sasl,
} from "../../src/compat/yarn/schemas/rpc.ts";

const SIGNATURES = {
  client: CLIENT,
  master: MASTER,
  node: NODE,
  administration: ADMINISTRATION,
  availability: AVAILABILITY,
};

export const greeting = (authentication) => Buffer.from([...Buffer.from("hrpc"), 9, 0, authentication]);
export const request = (callId, ...messages) =>
  frameOf(
    RequestHeader.encode({ kind: "protobuf", callId, clientId: Buffer.alloc(16, 7), retryCount: 0 }),
    ...messages,
  );
export const contextOf = (effective, real = undefined) =>
  request(CALL_IDS.context, ConnectionContext.encode({ users: { effective, real } }));
export const callOf = (callId, protocol, method, body) =>
  request(callId, MethodHeader.encode({ method, protocol, version: 1 }), body);

/** A client of Hadoop's RPC, one call at a time. A refusal's message starts with the exception's short name. */
export async function hadoopClient(port, { user = undefined, realUser = undefined, token = undefined }) {
  const socket = connect(port, "127.0.0.1").on("error", () => {});
  onTestFinished(() => void socket.destroy());
  await once(socket, "connect");
  const wire = byteStreamOf(socket);
  wire.established();

  async function exchange(frame) {
    socket.write(frame);
    const length = await wire.read(4);
    if (!length) throw new Error("the connection was closed");
    const [header, body] = splitMessages(await wire.read(length.readUInt32BE()), 2);
    const { status, exception, message } = ReplyHeader.decode(header);
    if (status !== "success") throw new Error(`${exception.split(/[.$]/).at(-1)}: ${message}`);
    return body;
  }

  socket.write(greeting(token ? 0xdf : 0));
  if (token) {
    const sasl = async (message) => Sasl.decode(await exchange(request(CALL_IDS.sasl, Sasl.encode(message))));
    const { mechanisms } = await sasl({ state: "negotiate" });
    const [, nonce] = /nonce="([^"]+)"/.exec(Buffer.from(mechanisms[0].challenge).toString());
    const answer = { username: Buffer.from(token.identifier).toString("base64"), nonce, cnonce: "c", uri: "/default" };
    const fields = `username="${answer.username}",nonce="${nonce}",nc=00000001,cnonce="c",digest-uri="/default"`;
    const written = `${fields},response=${proofOf("client", answer, token.password)},qop=auth`;
    const proof = await sasl({ state: "initiate", token: Buffer.from(written), mechanisms: [mechanisms[0]] });
    if (Buffer.from(proof.token).toString() !== `rspauth=${proofOf("server", answer, token.password)}`) {
      throw new Error("the server did not prove the token");
    }
  }
  socket.write(contextOf(user, realUser));

  let callId = 0;
  const raw = (protocol, method, body) => exchange(callOf(callId++, protocol, method, body));
  return {
    raw,
    async call(method, body = {}) {
      const [name, signatures] = Object.entries(SIGNATURES).find(([, methods]) => method in methods);
      return signatures[method][1].decode(await raw(PROTOCOLS[name], method, signatures[method][0].encode(body)));
    },
  };
}
