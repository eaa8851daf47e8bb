import type { Account } from "../host/accounts.ts";

/** What an image says about how it is run. */
export interface ImageConfig {
  /** Each as `NAME=VALUE`. */
  env: string[];
  entrypoint: string[];
  cmd: string[];
  workingDir?: string;
  user?: string;
  stopSignal?: string;
}

/** A new entry of the cache, while it is filled. */
export interface Draft {
  /** The agent's own. What is to be kept goes into `content` beneath it, which belongs to the entry's account. */
  directory: string;
  signal: AbortSignal;
  progress(text: string): void;
}

/** An image that a user has just shown to be theirs to read. */
export interface ProvenImage {
  digest: string;
  /**
   * Names its entry in the cache, together with the digest and the account. It must be what the proof was about: anybody
   * who has seen a private image's manifest could serve that from a repository of their own.
   */
  origin: string;
  /** Unpacks it to `content/image` in the draft. */
  fill(draft: Draft): Promise<ImageConfig>;
}

/** Where an image comes from: a registry, a layout or a SIF. */
export interface ImageSource {
  /** Rejects unless the user may read the image. It is the one with the digest `pinned`, or else the one there now. */
  prove(pinned: string | undefined, signal: AbortSignal): Promise<ProvenImage>;
}

/** Whose rights apply, if not the agent's. */
export type Reader = Account | undefined;
