import { createHash } from "node:crypto";
import { nkeys } from "nats";
import {
  SERVER_SETTINGS_SUBJECT,
  type SubjectRights,
  SYSTEM_SETTINGS_SUBJECT,
} from "../../runtime/nats/permissions.ts";

/**
 * The seeds that sign NATS's chain of trust. Servers trust the account, and so any user that its seed signs: a machine
 * can be added without touching them.
 */
export interface NatsSeeds {
  operator: string;
  system: string;
  account: string;
}

const UNLIMITED = { subs: -1, data: -1, payload: -1 };
const ACCOUNT_LIMITS = { ...UNLIMITED, imports: -1, exports: -1, wildcards: true, conn: -1, leaf: -1 };
const JETSTREAM_LIMITS = { mem_storage: -1, disk_storage: -1, streams: -1, consumer: -1 };

const seedOf = (pair: { getSeed(): Uint8Array }): string => Buffer.from(pair.getSeed()).toString();
const publicKeyOf = (seed: string): string => nkeys.fromSeed(Buffer.from(seed)).getPublicKey();
const encode = (value: object): string => Buffer.from(JSON.stringify(value)).toString("base64url");

function signedClaims(issuer: string, subject: string, name: string, nats: object): string {
  const claims = { iat: Math.floor(Date.now() / 1000), iss: publicKeyOf(issuer), name, sub: subject };
  const jti = createHash("sha256").update(encode(claims)).digest("hex");
  const text = `${encode({ typ: "JWT", alg: "ed25519-nkey" })}.${encode({ jti, ...claims, nats: { ...nats, version: 2 } })}`;
  return `${text}.${Buffer.from(nkeys.fromSeed(Buffer.from(issuer)).sign(Buffer.from(text))).toString("base64url")}`;
}

export function newNatsSeeds(): NatsSeeds {
  const [operator, system, account] = [nkeys.createOperator(), nkeys.createAccount(), nkeys.createAccount()];
  return { operator: seedOf(operator), system: seedOf(system), account: seedOf(account) };
}

/** The part of a server's configuration that says whom it trusts. `revoked` holds users' public keys. */
export function trustLines(seeds: NatsSeeds, revoked: string[]): string[] {
  const [system, account] = [publicKeyOf(seeds.system), publicKeyOf(seeds.account)];
  const operator = { type: "operator", system_account: system };
  const service = { subject: SYSTEM_SETTINGS_SUBJECT, type: "service" };
  const systemClaims = { type: "account", limits: ACCOUNT_LIMITS, exports: [{ ...service, response_type: "Stream" }] };
  const accountClaims = {
    type: "account",
    limits: { ...ACCOUNT_LIMITS, ...JETSTREAM_LIMITS },
    imports: [{ ...service, account: system, local_subject: SERVER_SETTINGS_SUBJECT }],
    revocations: Object.fromEntries(revoked.map((key) => [key, Math.ceil(Date.now() / 1000)])),
  };
  return [
    `operator: "${signedClaims(seeds.operator, publicKeyOf(seeds.operator), "heddle", operator)}"`,
    `system_account: ${system}`,
    "resolver: MEMORY",
    "resolver_preload {",
    `  ${system}: "${signedClaims(seeds.operator, system, "system", systemClaims)}"`,
    `  ${account}: "${signedClaims(seeds.operator, account, "heddle", accountClaims)}"`,
    "}",
  ];
}

/** A new user, with the text of its credentials file. Without `rights` it may use every subject. */
export function newNatsUser(seeds: NatsSeeds, name: string, rights?: SubjectRights): { key: string; file: string } {
  const seed = seedOf(nkeys.createUser());
  const key = publicKeyOf(seed);
  const limits = rights && { pub: { allow: [rights.publish] }, sub: { allow: [rights.subscribe] } };
  const jwt = signedClaims(seeds.account, key, name, { type: "user", ...UNLIMITED, ...limits });
  const block = (title: string, text: string): string =>
    `-----BEGIN ${title}-----\n${text}\n------END ${title}------\n`;
  return { key, file: `${block("NATS USER JWT", jwt)}\n${block("USER NKEY SEED", seed)}` };
}
