import { createHmac, randomBytes, timingSafeEqual } from "node:crypto";
import type { JobId } from "../../../model/ids.ts";
import type { Caller } from "../../../runtime/calls/caller.ts";
import type { Token } from "../encoding/credentials.ts";
import { enumeration, int32, int64, message, text, type ValueOf } from "../encoding/protobuf.ts";
import { AttemptId, ContainerId, NodeId, Resource } from "../schemas/records.ts";
import { RpcError } from "./exceptions.ts";

const KINDS = { master: "YARN_AM_RM_TOKEN", node: "NMToken", container: "ContainerToken", user: "RM_DELEGATION_TOKEN" };
export type Purpose = keyof typeof KINDS;

/**
 * Heddle's additions to a token's identifier, which clients ignore. A handshake does not say what kind of token it
 * presents, so the signed `purpose` keeps one kind from being used as another.
 */
const OWN = {
  purpose: [100, enumeration({ master: 1, node: 2, container: 3, user: 4 })],
  /** Heddle's name of the node, or the id of the user's token. */
  subject: [101, text],
} as const;
const Own = message(OWN);

const IDENTIFIERS = {
  // The attempt comes last, so that a launch script can fill it in.
  master: message({ ...OWN, attempt: [1, AttemptId] }),
  node: message({ ...OWN, attempt: [1, AttemptId], node: [2, NodeId], user: [3, text] }),
  container: message({
    ...OWN,
    id: [1, ContainerId],
    address: [2, text],
    resource: [4, Resource],
    version: [14, int32],
  }),
  user: message({ ...OWN, owner: [1, text], renewer: [2, text], issuedAt: [4, int64], expiresAt: [5, int64] }),
};
type Claims = { [P in Purpose]: ValueOf<(typeof IDENTIFIERS)[P]> };
const SCHEMAS: { [P in Purpose]: { encode(claims: Claims[P]): Buffer; decode(bytes: Uint8Array): Claims[P] } } =
  IDENTIFIERS;

export function purposeOf(identifier: Uint8Array): Purpose | undefined {
  try {
    return Own.decode(identifier).purpose;
  } catch {
    return undefined;
  }
}

export function claimsOf<P extends Purpose>(purpose: P, identifier: Uint8Array): Claims[P] {
  try {
    if (purposeOf(identifier) === purpose) return SCHEMAS[purpose].decode(identifier);
  } catch {
    // Refused below.
  }
  throw new RpcError("invalidToken", `this takes a ${KINDS[purpose]} of this cluster`);
}

/** Signs and checks with the cluster's key, which only gateways are given. */
export class Signer {
  private static readonly byCaller = new WeakMap<Caller, Signer>();
  private readonly key: Uint8Array;

  static async of(caller: Caller): Promise<Signer> {
    let signer = Signer.byCaller.get(caller);
    if (!signer) {
      signer = new Signer((await caller.ask("control", "key.get", { name: "yarn", proposal: randomBytes(32) })).key);
      Signer.byCaller.set(caller, signer);
    }
    return signer;
  }

  constructor(key: Uint8Array) {
    this.key = key;
  }

  sign<P extends Purpose>(purpose: P, claims: Claims[P], service = ""): Token {
    const identifier = SCHEMAS[purpose].encode({ ...claims, purpose });
    return { identifier, password: this.passwordOf(identifier), kind: KINDS[purpose], service };
  }

  /** Its service stays empty: a master fills that in from its own configuration. */
  masterToken(clusterTimestamp: number, id: JobId, attempt: number): Token {
    return this.sign("master", { attempt: { application: { id, clusterTimestamp }, attempt } });
  }

  /** All attempts of an application share a password, since no gateway is at hand when a later one starts. */
  passwordOf(identifier: Uint8Array): Buffer {
    const application = purposeOf(identifier) === "master" && claimsOf("master", identifier).attempt?.application;
    const signed = application
      ? IDENTIFIERS.master.encode({ purpose: "master", attempt: { application } })
      : identifier;
    return createHmac("sha256", this.key).update(signed).digest();
  }

  check<P extends Purpose>(purpose: P, { identifier, password }: Partial<Token> = {}): Claims[P] {
    const expected = identifier && this.passwordOf(identifier);
    if (!identifier || !expected || password?.length !== expected.length || !timingSafeEqual(password, expected)) {
      throw new RpcError("invalidToken", `this cluster did not sign the ${KINDS[purpose]}`);
    }
    return claimsOf(purpose, identifier);
  }
}
