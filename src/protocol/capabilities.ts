/**
 * An agent ignores the fields of a launch that it does not know, and would run the job with another meaning. So each
 * such field has a named capability. An agent announces those that it has, and gets no launch that needs another.
 */
import type { Launch } from "./container.ts";

/** The package's version, for code that may not read files. A test keeps the two equal. */
export const VERSION = "0.1.0";

/** Each capability, and whether a launch needs it. */
const NEEDED_BY: Record<string, (launch: Launch) => boolean> = {
  "required-directory": ({ directoryRequired }) => directoryRequired === true,
  umask: ({ umask }) => umask !== undefined,
  "process-limits": ({ limits }) => limits !== undefined,
  "signal-target": ({ timeLimit }) => timeLimit?.target !== undefined,
};

/** What an agent of this version can do. */
export const CAPABILITIES: readonly string[] = Object.keys(NEEDED_BY);

/** What `launch` needs and an agent that has announced `capabilities` lacks. */
export function missingCapabilities(launch: Launch, capabilities: readonly string[] = []): string[] {
  const missing = launch.requires?.filter((name) => !capabilities.includes(name)) ?? [];
  for (const name of CAPABILITIES) {
    if (NEEDED_BY[name]?.(launch) && !capabilities.includes(name) && !missing.includes(name)) missing.push(name);
  }
  return missing;
}

export function describeMissing(node: string, missing: string[]): string {
  return `node ${node} lacks what the job needs (${missing.join(", ")}); upgrade its agent`;
}
