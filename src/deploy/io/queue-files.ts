import { existsSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import type { QueueFiles, SourceFile } from "../../model/source-files.ts";
import { readUserFile } from "./user-files.ts";

const RESOURCE_TYPES = "resource-types.xml";

function source(name: string): SourceFile {
  return { name, text: readUserFile(name) };
}

/** A yarn-site.xml, after the resource-types.xml that lies beside it. */
export function readSiteFiles(site: string | undefined): SourceFile[] | undefined {
  if (site === undefined) return undefined;
  const types = join(dirname(site), RESOURCE_TYPES);
  return [...(basename(site) !== RESOURCE_TYPES && existsSync(types) ? [types] : []), site].map(source);
}

export function readQueueFiles(file: string, site: string | undefined): QueueFiles {
  return { ...source(file), site: readSiteFiles(site) };
}
