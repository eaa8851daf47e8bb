/** Where the content of an input file comes from. */
export type FileSource =
  /** Uploaded to a gateway, and named by its SHA-256 in hex. */
  | { blob: string }
  /** `version` tells one content from the next, as a modification time does. Without it the source is asked. */
  | { url: string; version?: string }
  /** Small enough to travel with the order. Only the task's user can read it. */
  | { text: string }
  | { base64: string };

export const FILE_KINDS = ["file", "archive", "pattern"] as const;

/** Something that the agent puts into a container's private directory before it starts. */
export interface InputFile {
  /** Its name there: a relative path without "..". */
  link: string;
  source: FileSource;
  /** An `archive` becomes a directory. A `pattern` is a directory with the zip itself and the entries that match. */
  kind?: (typeof FILE_KINDS)[number];
  /** A regular expression for whole entry names. */
  pattern?: string;
}

export function isLinkName(link: string): boolean {
  return !link.includes("\0") && link.split("/").every((part) => part !== "" && part !== "." && part !== "..");
}

export function inlineContent(source: { text: string } | { base64: string }): Buffer {
  return "text" in source ? Buffer.from(source.text) : Buffer.from(source.base64, "base64");
}
