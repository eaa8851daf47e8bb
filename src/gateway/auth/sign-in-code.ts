import { createHash, createHmac, timingSafeEqual } from "node:crypto";

const LINK_MS = 3_600_000;
/** Stands for the first administrator's token, which has no id. */
const NO_ID = "0";
const CODE = /^(0|[0-9a-f]{16})\.([0-9a-z]+)\.[\w-]{22}$/;

/** A link's code only signs in, and a session's code opens no further session. */
export type Purpose = "sign-in" | "session";

/** A code stands for a token until a time. Nothing of it is stored, so it ends when its token does. */
export interface Claim {
  tokenId?: string;
  expiresAt: number;
}

/** It is signed with the token's hash, which is all that the cluster keeps of the token. */
export function signCode(purpose: Purpose, { tokenId = NO_ID, expiresAt }: Claim, tokenHash: Uint8Array): string {
  const claim = `${tokenId}.${expiresAt.toString(36)}`;
  return `${claim}.${createHmac("sha256", tokenHash).update(`${purpose} ${claim}`).digest("base64url").slice(0, 22)}`;
}

/** A link ends up in scrollback and browser history, so it holds a code that lapses and not the token itself. */
export function signInLink(url: string, token: string, tokenId?: string): string {
  const hash = createHash("sha256").update(token).digest();
  return `${url}/console/#sign-in=${signCode("sign-in", { tokenId, expiresAt: Date.now() + LINK_MS }, hash)}`;
}

/** What a code says, unchecked. */
export function claimIn(code: string): Claim | undefined {
  const [, id, expiry] = CODE.exec(code) ?? [];
  if (expiry === undefined) return undefined;
  return { tokenId: id === NO_ID ? undefined : id, expiresAt: Number.parseInt(expiry, 36) };
}

export function isValidCode(purpose: Purpose, code: string, tokenHash: Uint8Array): boolean {
  const claim = claimIn(code);
  if (!claim || claim.expiresAt <= Date.now()) return false;
  const [given, expected] = [Buffer.from(code), Buffer.from(signCode(purpose, claim, tokenHash))];
  return given.length === expected.length && timingSafeEqual(given, expected);
}
