// DIGEST-MD5 (RFC 2831), by which Hadoop proves a token without sending its password.
import { createHash, timingSafeEqual } from "node:crypto";
import { RpcError } from "./exceptions.ts";

export const REALM = "default";

export interface DigestAnswer {
  /** The base64 of the token's identifier. */
  username: string;
  nonce: string;
  cnonce: string;
  uri: string;
  response: string;
}

export function challengeOf(nonce: string): string {
  return `realm="${REALM}",nonce="${nonce}",qop="auth",charset=utf-8,algorithm=md5-sess`;
}

export function readAnswer(answer: string): DigestAnswer {
  const pairs = [...answer.matchAll(/\s*([\w-]+)=(?:"([^"]*)"|([^,"]*))\s*(?:,|$)/gy)];
  const values = new Map(pairs.map(([, name, quoted, bare]) => [name, quoted ?? bare]));
  const value = (name: string): string => {
    const found = values.get(name);
    if (!found) throw new RpcError("invalidToken", `the answer to the challenge has no ${name}`);
    return found;
  };
  return {
    username: value("username"),
    nonce: value("nonce"),
    cnonce: value("cnonce"),
    uri: value("digest-uri"),
    response: value("response"),
  };
}

function md5(...parts: (string | Uint8Array)[]): Buffer {
  return parts.reduce((hash, part) => hash.update(part), createHash("md5")).digest();
}

export function proofOf(by: "client" | "server", answer: Omit<DigestAnswer, "response">, password: Uint8Array): string {
  const { username, nonce, cnonce, uri } = answer;
  const secret = md5(`${username}:${REALM}:${Buffer.from(password).toString("base64")}`);
  const session = md5(secret, `:${nonce}:${cnonce}`).toString("hex");
  const request = md5(`${by === "client" ? "AUTHENTICATE" : ""}:${uri}`).toString("hex");
  return md5(`${session}:${nonce}:00000001:${cnonce}:auth:${request}`).toString("hex");
}

export function isProven(answer: DigestAnswer, nonce: string, password: Uint8Array): boolean {
  return timingSafeEqual(md5(answer.response), md5(proofOf("client", { ...answer, nonce }, password)));
}
