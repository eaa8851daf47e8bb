import {
  type Account,
  createAccount,
  createOperator,
  createUser,
  encodeAccount,
  encodeOperator,
  encodeUser,
  fmtCreds,
  fromSeed,
  type KeyPair,
} from "@nats-io/jwt";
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

const seedOf = (pair: KeyPair): string => Buffer.from(pair.getSeed()).toString();
const pairOf = (seed: string): KeyPair => fromSeed(Buffer.from(seed));

export function newNatsSeeds(): NatsSeeds {
  return { operator: seedOf(createOperator()), system: seedOf(createAccount()), account: seedOf(createAccount()) };
}

/** The part of a server's configuration that says whom it trusts. `revoked` holds users' public keys. */
export async function trustLines(seeds: NatsSeeds, revoked: string[]): Promise<string[]> {
  const operator = pairOf(seeds.operator);
  const systemKey = pairOf(seeds.system).getPublicKey();
  const accountKey = pairOf(seeds.account).getPublicKey();
  // The system account lets Heddle's account ask for the servers' settings, and for nothing else.
  const service = { name: "settings", subject: SYSTEM_SETTINGS_SUBJECT, type: "service" } as const;
  const system: Partial<Account> = { limits: ACCOUNT_LIMITS, exports: [{ ...service, response_type: "Stream" }] };
  const account: Partial<Account> = {
    limits: { ...ACCOUNT_LIMITS, ...JETSTREAM_LIMITS },
    imports: [{ ...service, account: systemKey, local_subject: SERVER_SETTINGS_SUBJECT }],
    revocations: Object.fromEntries(revoked.map((key) => [key, Math.ceil(Date.now() / 1000)])),
  };
  return [
    `operator: "${await encodeOperator("heddle", operator, { system_account: systemKey })}"`,
    `system_account: ${systemKey}`,
    "resolver: MEMORY",
    "resolver_preload {",
    `  ${systemKey}: "${await encodeAccount("system", systemKey, system, { signer: operator })}"`,
    `  ${accountKey}: "${await encodeAccount("heddle", accountKey, account, { signer: operator })}"`,
    "}",
  ];
}

/** A new user, with the text of its credentials file. Without `rights` it may use every subject. */
export async function newNatsUser(
  seeds: NatsSeeds,
  name: string,
  rights?: SubjectRights,
): Promise<{ key: string; file: string }> {
  const user = createUser();
  const permissions = rights && { pub: { allow: [rights.publish] }, sub: { allow: [rights.subscribe] } };
  const jwt = await encodeUser(name, user, pairOf(seeds.account), permissions);
  return { key: user.getPublicKey(), file: Buffer.from(fmtCreds(jwt, user)).toString() };
}
