import { type Element, readXml } from "../config/xml.ts";

const XML_FORM = "expected <hosts> with a <name>, and perhaps a <timeout>, in each <host>";

/**
 * YARN's list of hosts: names with `#` comments, or XML that may give each a time to drain, in seconds. A list that is
 * misread would take nodes out of service, so anything doubtful is refused.
 */
export function readHostList(bytes: Uint8Array): Map<string, number | undefined> {
  const text = new TextDecoder("utf-8", { fatal: true }).decode(bytes);
  const entries = /^\s*</.test(text)
    ? xmlEntries(text)
    : [{ name: text.replace(/#[^\r\n]*/g, ""), timeout: undefined }];
  const hosts = new Map<string, number | undefined>();
  for (const { name, timeout } of entries) {
    for (const host of name.split(/[\s,]+/).filter(Boolean)) {
      if (!/^[\w.:[\]-]+$/.test(host)) throw new Error(`${JSON.stringify(host.slice(0, 40))} is not a host's name`);
      hosts.set(host, timeout === undefined ? undefined : Number(timeout));
    }
  }
  return hosts;
}

function xmlEntries(text: string): { name: string; timeout?: string }[] {
  const root = readXml({ text });
  const hosts = root.children.filter(({ name }) => name === "host");
  const isEmpty = root.children.length === 0 && root.text.trim() === "";
  if (root.name !== "hosts" || (hosts.length === 0 && !isEmpty)) throw new Error(XML_FORM);
  return hosts.map((host) => {
    const name = fieldOf(host, "name");
    const timeout = fieldOf(host, "timeout");
    if (name === undefined || !/^-?\d+$/.test(timeout ?? "0")) throw new Error(XML_FORM);
    return { name, timeout };
  });
}

function fieldOf(host: Element, field: string): string | undefined {
  const [element, another] = host.children.filter(({ name }) => name === field);
  if (another || element?.children.length) throw new Error(XML_FORM);
  return element?.text.trim();
}
