import { XMLParser } from "fast-xml-parser";
import { z } from "zod";

const hostsSchema = z.object({
  hosts: z.union([
    z.literal(""),
    z.object({
      host: z.array(
        z.object({
          name: z.string(),
          timeout: z
            .string()
            .regex(/^-?\d+$/)
            .optional(),
        }),
      ),
    }),
  ]),
});

/**
 * YARN's list of hosts: names with `#` comments, or XML that may give each a time to drain, in seconds. A list that is
 * misread would take nodes out of service, so anything doubtful is refused.
 */
export function readHostList(bytes: Uint8Array): Map<string, number | undefined> {
  const text = new TextDecoder("utf-8", { fatal: true }).decode(bytes);
  const entries = /^\s*</.test(text) ? readXml(text) : [{ name: text.replace(/#[^\r\n]*/g, ""), timeout: undefined }];
  const hosts = new Map<string, number | undefined>();
  for (const { name, timeout } of entries) {
    for (const host of name.split(/[\s,]+/).filter(Boolean)) {
      if (!/^[\w.:[\]-]+$/.test(host)) throw new Error(`${JSON.stringify(host.slice(0, 40))} is not a host's name`);
      hosts.set(host, timeout === undefined ? undefined : Number(timeout));
    }
  }
  return hosts;
}

function readXml(text: string): { name: string; timeout?: string }[] {
  const parser = new XMLParser({ parseTagValue: false, processEntities: false, isArray: (name) => name === "host" });
  const { data } = hostsSchema.safeParse(parser.parse(text, true));
  if (!data) throw new Error("expected <hosts> with a <name>, and perhaps a <timeout>, in each <host>");
  return data.hosts === "" ? [] : data.hosts.host;
}
