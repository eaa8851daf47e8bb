// Hadoop's IPC protocol, version 9, on one connection.
//
// A client sends a seven-byte greeting, proves a token by SASL if it has one, and then sends a context that names its
// user. Calls follow. Each frame is a four-byte length and then protobuf messages, the first of which is a header with
// the call's id. Calls run concurrently and their replies may come in any order. A failed call gets an error reply; a
// fault in the handshake or the framing gets a fatal one, and closes the connection.

import { randomBytes } from "node:crypto";
import { messageOf } from "../../../model/errors.ts";
import { joinMessages, splitMessages, type ValueOf } from "../encoding/protobuf.ts";
import {
  AUTHENTICATION_BYTES,
  CALL_IDS,
  ConnectionContext,
  IPC_VERSION,
  MethodHeader,
  ReplyHeader,
  RequestHeader,
  Sasl,
} from "../schemas/rpc.ts";
import { challengeOf, isProven, proofOf, REALM, readAnswer } from "./digest.ts";
import { asRpcError, EXCEPTIONS, RpcError } from "./exceptions.ts";

const GREETING_BYTES = 7;
const LARGEST_HANDSHAKE_BYTES = 16 * 1024;
const LARGEST_CALL_BYTES = 8 * 2 ** 20;
const MOST_OPEN_CALLS = 64;

type Header = ValueOf<typeof RequestHeader>;

/** How a connection authenticated: by proving that it has a token, or by stating a user name that nobody checked. */
export type Identity = { kind: "token"; identifier: Uint8Array } | { kind: "simple"; user: string; realUser?: string };

export interface Call {
  identity: Identity;
  address: string;
  protocol: string;
  method: string;
  request: Uint8Array;
}

export interface Service {
  /** Whether a bare user name is believed from this address. */
  trusts(address: string): boolean;
  /** The password of the token with this identifier. Rejects if this port does not accept that kind of token. */
  passwordOf(identifier: Uint8Array): Promise<Uint8Array>;
  call(call: Call): Promise<Uint8Array>;
}

export interface ByteStream {
  address: string;
  /** Exactly that many bytes, or undefined at the end of the stream. */
  read(count: number): Promise<Buffer | undefined>;
  /** Resolves once the socket can take more. */
  write(bytes: Uint8Array): Promise<void>;
  /** Called when the handshake has succeeded. */
  established(): void;
}

class Closed extends Error {}

export function frameOf(...messages: Uint8Array[]): Buffer {
  const body = joinMessages(messages);
  const length = Buffer.alloc(4);
  length.writeUInt32BE(body.length);
  return Buffer.concat([length, body]);
}

/** The server's side of one Hadoop IPC connection. */
export class Connection {
  private readonly stream: ByteStream;
  private readonly service: Service;
  private readonly open = new Set<Promise<void>>();
  /** The header of the frame being read, kept so that a fatal reply can name its call. */
  private header: Header = { callId: CALL_IDS.unknown };

  constructor(stream: ByteStream, service: Service) {
    this.stream = stream;
    this.service = service;
  }

  /** Resolves when the connection should be closed. It never rejects. */
  async serve(): Promise<void> {
    try {
      const identity = await this.handshake();
      this.stream.established();
      for (;;) await this.takeCall(identity);
    } catch (error) {
      if (!(error instanceof Closed)) await this.fail(this.header, "fatal", error);
    }
  }

  private async handshake(): Promise<Identity> {
    const greeting = await this.take(GREETING_BYTES);
    if (greeting.toString("latin1", 0, 4) !== "hrpc" || greeting[4] !== IPC_VERSION) {
      throw new RpcError("refused", `this port speaks Hadoop IPC version ${IPC_VERSION}, and nothing else`);
    }
    if (!Object.values(AUTHENTICATION_BYTES).includes(greeting[6] ?? -1)) {
      throw new RpcError("refused", `${greeting[6]} names no way to authenticate`);
    }
    const identifier = greeting[6] === AUTHENTICATION_BYTES.sasl ? await this.negotiate() : undefined;
    const { users } = ConnectionContext.decode(await this.expect(CALL_IDS.context));
    if (identifier) return { kind: "token", identifier };
    if (!this.service.trusts(this.stream.address)) {
      const fix = "present a file from heddle token create --hadoop in HADOOP_TOKEN_FILE_LOCATION";
      throw new RpcError("accessDenied", `a user name alone is not accepted from ${this.stream.address}; ${fix}`);
    }
    if (!users?.effective) throw new RpcError("accessDenied", "the connection names no user");
    return { kind: "simple", user: users.effective, realUser: users.real };
  }

  /** The identifier of the token that the client proved, or undefined if it chose to give only its name. */
  private async negotiate(): Promise<Uint8Array | undefined> {
    const nonce = randomBytes(24).toString("base64");
    if (Sasl.decode(await this.expect(CALL_IDS.sasl)).state !== "negotiate") {
      throw new RpcError("accessDenied", "authentication has to begin with a negotiation");
    }
    const challenge = Buffer.from(challengeOf(nonce));
    const token = { method: "TOKEN", mechanism: "DIGEST-MD5", protocol: "", serverId: REALM, challenge };
    const simple = this.service.trusts(this.stream.address) ? [{ method: "SIMPLE", mechanism: "" }] : [];
    await this.succeed(this.header, Sasl.encode({ state: "negotiate", mechanisms: [token, ...simple] }));

    const choice = Sasl.decode(await this.expect(CALL_IDS.sasl));
    if (choice.mechanisms?.[0]?.method === "SIMPLE") return undefined;
    const answer = readAnswer(Buffer.from(choice.token ?? []).toString());
    const identifier = Buffer.from(answer.username, "base64");
    const password = await this.service.passwordOf(identifier);
    if (!isProven(answer, nonce, password)) throw new RpcError("invalidToken", "this cluster did not sign the token");
    const proof = Buffer.from(`rspauth=${proofOf("server", answer, password)}`);
    await this.succeed(this.header, Sasl.encode({ state: "success", token: proof }));
    return identifier;
  }

  private async takeCall(identity: Identity): Promise<void> {
    const [names, request] = await this.takeFrame(LARGEST_CALL_BYTES);
    const { header } = this;
    if (header.callId === CALL_IDS.ping) return;
    if ((header.callId ?? -1) < 0 || header.kind !== "protobuf" || !names || !request) {
      throw new RpcError("refused", "expected a call in protocol buffers");
    }
    const { protocol = "", method = "" } = MethodHeader.decode(names);
    const answered: Promise<void> = this.service
      .call({ identity, address: this.stream.address, protocol, method, request })
      .then(
        (reply) => this.succeed(header, reply),
        (error) => this.fail(header, "error", error),
      )
      .finally(() => this.open.delete(answered));
    this.open.add(answered);
    if (this.open.size >= MOST_OPEN_CALLS) await Promise.race(this.open);
  }

  private async expect(callId: number): Promise<Uint8Array> {
    const [body] = await this.takeFrame(LARGEST_HANDSHAKE_BYTES);
    if (this.header.callId === CALL_IDS.ping) return this.expect(callId);
    if (this.header.callId !== callId || !body) throw new RpcError("refused", "the handshake is out of order");
    return body;
  }

  /** The messages after the header. */
  private async takeFrame(largestBytes: number): Promise<Uint8Array[]> {
    this.header = { callId: CALL_IDS.unknown };
    const length = (await this.take(4)).readUInt32BE();
    if (length === 0 || length > largestBytes) {
      throw new RpcError("refused", `a frame of ${length} bytes is outside the limits of 1 and ${largestBytes}`);
    }
    const frame = await this.take(length);
    try {
      const [header = frame, ...messages] = splitMessages(frame, 3);
      this.header = RequestHeader.decode(header);
      return messages;
    } catch (error) {
      throw new RpcError("refused", `the frame cannot be read: ${messageOf(error)}`);
    }
  }

  private async take(count: number): Promise<Buffer> {
    const taken = await this.stream.read(count);
    if (!taken) throw new Closed();
    return taken;
  }

  private succeed(to: Header, reply: Uint8Array): Promise<void> {
    return this.stream.write(frameOf(replyHeader(to, { status: "success" }), reply));
  }

  private fail(to: Header, status: "error" | "fatal", error: unknown): Promise<void> {
    const { exception, message } = asRpcError(error);
    const detail = status === "error" ? "application" : exception === "refused" ? "badHeader" : "unauthorized";
    return this.stream.write(frameOf(replyHeader(to, { status, exception: EXCEPTIONS[exception], message, detail })));
  }
}

function replyHeader({ callId = CALL_IDS.unknown, clientId, retryCount }: Header, rest: ValueOf<typeof ReplyHeader>) {
  // The id is signed in requests and unsigned in replies.
  return ReplyHeader.encode({ callId: callId >>> 0, version: IPC_VERSION, clientId, retryCount, ...rest });
}
