import type { Principal } from "../model/job.ts";
import type { AuditEntry, TokenView } from "../protocol/tokens.ts";
import type { Transport } from "./transport.ts";

const IN_DOUBT = "the token may have been made; look in heddle token list, and revoke it before you make another";

export interface NewToken extends Partial<Principal> {
  user: string;
  lifetimeMs?: number;
  note?: string;
}

/** Tokens and the audit log. */
export class AccessClient {
  private readonly transport: Transport;

  constructor(transport: Transport) {
    this.transport = transport;
  }

  whoami(): Promise<Principal> {
    return this.transport.json({ method: "GET", path: "/v1/whoami" });
  }

  /** The result holds the only copy of the secret. */
  createToken(token: NewToken): Promise<TokenView & { token: string }> {
    return this.transport.json({ method: "POST", path: "/v1/tokens", body: token, ifInDoubt: IN_DOUBT });
  }

  /** `addresses` are those of the gateways' RPC ports. `file` is a credentials file, in base64. */
  createHadoopToken(token: NewToken & { addresses: string[] }): Promise<TokenView & { file: string }> {
    return this.transport.json({ method: "POST", path: "/v1/tokens/hadoop", body: token, ifInDoubt: IN_DOUBT });
  }

  tokens(user?: string): Promise<{ tokens: TokenView[] }> {
    return this.transport.json({ method: "GET", path: "/v1/tokens", query: { user } });
  }

  revokeToken(id: string): Promise<{ revoked: string }> {
    return this.transport.json({ method: "DELETE", path: `/v1/tokens/${encodeURIComponent(id)}` });
  }

  audit(query: { user?: string; since?: number; limit?: number; containers?: boolean } = {}): Promise<{
    entries: AuditEntry[];
  }> {
    return this.transport.json({ method: "GET", path: "/v1/audit", query });
  }
}
