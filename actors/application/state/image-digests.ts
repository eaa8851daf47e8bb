import type { Parts } from "./parts.ts";

/** The digest that all of a job's tasks get for this image, once an agent has offered one. */
export function pinnedDigest(parts: Parts, reference: string): string | undefined {
  return parts.get<{ digest: string }>(`image/${reference}`)?.digest;
}

export function pinDigest(parts: Parts, reference: string, digest: string): void {
  parts.save(`image/${reference}`, { digest });
}
