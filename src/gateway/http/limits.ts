import { HeddleError } from "../../model/errors.ts";

export const LARGEST_BODY_BYTES = 8 * 2 ** 20;
/** For a route that takes no token or key. */
export const LARGEST_ANONYMOUS_BODY_BYTES = 16 * 1024;
export const DEEPEST_NESTING = 64;

export interface Limits {
  /** For each user, with bursts of ten seconds' worth. Administrators have no such limit. */
  requestsPerSecond: number;
  /** Being answered at once by one gateway, long polls included. */
  openRequests: number;
  /** In the bodies of those requests and of their answers. */
  openBytes: number;
  /** Those of the open requests that are WebSockets. Behind a slow reader each holds a few MiB at the most. */
  openStreams: number;
  /** Those that no user can be charged for, together with their requests. */
  anonymousConnections: number;
  /** For each user, in the store. */
  storedUploadBytes: number;
}

export const DEFAULT_LIMITS: Limits = {
  requestsPerSecond: 2000,
  openRequests: 20_000,
  openBytes: 256 * 2 ** 20,
  openStreams: 4000,
  anonymousConnections: 4000,
  storedUploadBytes: 50 * 2 ** 30,
};

const BURST_SECONDS = 10;
const MOST_IDLE_USERS = 10_000;
/** Of each limit, a user may have this part of what the other users leave. */
const USER_PART = 1 / 2;
/** And this part of the whole however much they have, so that nobody is refused for what others do. */
const ASSURED_PART = 1 / 256;

/** Who a request is charged to. A user's masters are counted apart from the user, and have no limit on their rate. */
export interface Sender {
  user: string;
  kind: "user" | "administrator" | "master";
}

/** The sender has too much going on at this gateway. Unlike a quota, it passes within moments. */
export class Throttled extends HeddleError {
  constructor(message: string) {
    super("limit", message);
  }
}

/** One open request's part of the limits. */
export interface Claim {
  /** How many uploads its sender has open. */
  openUploads(): number;
  /** Throws if the sender may not hold that much more. */
  add(bytes: number): void;
  addUpload(bytes: number): void;
  /** Throws if the sender may not open another stream. */
  addStream(): void;
  /** Call it once, when the request has ended. */
  release(): void;
}

interface Use {
  openRequests: number;
  openBytes: number;
  openStreams: number;
}

interface Account extends Use {
  sender: Sender;
  uploads: number;
  credit: number;
  at: number;
}

/** Decides whether a gateway takes on more for a user, so that overload costs that user a refusal and never memory. */
export class Throttle {
  private readonly limits: Limits;
  private readonly accounts = new Map<string, Account>();
  private readonly total: Use = { openRequests: 0, openBytes: 0, openStreams: 0 };

  constructor(limits: Limits) {
    this.limits = limits;
  }

  /** Throws if the sender may not open another request. */
  enter(sender: Sender, nowMs: number): Claim {
    const account = this.accountOf(sender, nowMs);
    if (account.openRequests >= this.allowance(account, "openRequests")) {
      throw new Throttled(
        `${sender.user} has ${account.openRequests} requests open, which is the limit; wait for some`,
      );
    }
    if (sender.kind === "user") this.spendCredit(account, nowMs);
    this.count(account, "openRequests", 1);
    const held = { bytes: 0, uploads: 0, streams: 0, isReleased: false };
    const add = (bytes: number): void => {
      if (held.isReleased || bytes === 0) return;
      this.checkBytes(account, bytes);
      this.count(account, "openBytes", bytes);
      held.bytes += bytes;
    };
    return {
      openUploads: () => account.uploads,
      add,
      addUpload: (bytes) => {
        if (held.isReleased) return;
        add(bytes);
        held.uploads++;
        account.uploads++;
      },
      addStream: () => {
        if (held.isReleased) return;
        if (account.openStreams >= this.allowance(account, "openStreams")) {
          throw new Throttled(`${sender.user} has ${account.openStreams} streams open, which is the limit; close some`);
        }
        this.count(account, "openStreams", 1);
        held.streams++;
      },
      release: () => {
        held.isReleased = true;
        account.uploads -= held.uploads;
        this.count(account, "openRequests", -1);
        this.count(account, "openBytes", -held.bytes);
        this.count(account, "openStreams", -held.streams);
      },
    };
  }

  private allowance(account: Account, what: keyof Use): number {
    const ofOthers = account.sender.kind === "administrator" ? 0 : this.total[what] - account[what];
    return Math.max((this.limits[what] - ofOthers) * USER_PART, this.limits[what] * ASSURED_PART);
  }

  private count(account: Account, what: keyof Use, change: number): void {
    account[what] += change;
    this.total[what] += change;
  }

  /** Whoever holds nothing may have one answer of any size. */
  private checkBytes(account: Account, bytes: number): void {
    if (account.openBytes === 0 || account.openBytes + bytes <= this.allowance(account, "openBytes")) return;
    const held = `${Math.ceil(account.openBytes / 2 ** 20)} MiB in ${account.openRequests} open requests`;
    throw new Throttled(`${account.sender.user} has ${held}, which is the limit; wait for some`);
  }

  private spendCredit(account: Account, nowMs: number): void {
    const { requestsPerSecond } = this.limits;
    const earned = ((nowMs - account.at) * requestsPerSecond) / 1000;
    account.credit = Math.min(requestsPerSecond * BURST_SECONDS, account.credit + earned);
    account.at = nowMs;
    if (account.credit < 1) {
      throw new Throttled(
        `${account.sender.user} is over the limit of ${requestsPerSecond} requests a second; slow down`,
      );
    }
    account.credit--;
  }

  private accountOf(sender: Sender, nowMs: number): Account {
    const key = `${sender.kind} ${sender.user}`;
    let account = this.accounts.get(key);
    if (!account) {
      if (this.accounts.size >= MOST_IDLE_USERS) this.forgetIdle(nowMs);
      const credit = this.limits.requestsPerSecond * BURST_SECONDS;
      account = { sender, credit, at: nowMs, openRequests: 0, openBytes: 0, openStreams: 0, uploads: 0 };
      this.accounts.set(key, account);
    }
    return account;
  }

  private forgetIdle(nowMs: number): void {
    for (const [key, { at, openRequests }] of this.accounts) {
      if (openRequests === 0 && nowMs - at > BURST_SECONDS * 1000) this.accounts.delete(key);
    }
  }
}

/** Before a schema sees the value, since validation and encoding recurse. */
export function checkNesting(value: unknown, depth = 1): void {
  if (typeof value !== "object" || value === null || ArrayBuffer.isView(value)) return;
  if (depth > DEEPEST_NESTING) {
    throw new HeddleError("invalid", `the request is nested more than ${DEEPEST_NESTING} deep, which is the limit`);
  }
  for (const inner of Array.isArray(value) ? value : Object.values(value)) checkNesting(inner, depth + 1);
}
