import type { Launch } from "../../protocol/container.ts";

/** Fetches a URL to `target`, as a file or a directory. */
export type UrlScheme = (
  url: URL,
  target: string,
  context: { version?: string; launch: Launch; signal: AbortSignal },
) => Promise<void>;
