import type { Element } from "../config/xml.ts";

/** YARN calls these `type` in JSON and `xsi:type` in XML. */
const SUBTYPES = new Set(["capacityScheduler", "capacitySchedulerLeafQueueInfo"]);
const ESCAPES: Record<string, string> = { "&": "&amp;", "<": "&lt;", ">": "&gt;", '"': "&quot;" };

/** JSON, unless the Accept header puts XML before it. */
export function wantsXml(accept = ""): boolean {
  const ranked = accept
    .split(",")
    .map((range) => ({ range, quality: Number(/;\s*q=([\d.]+)/.exec(range)?.[1] ?? 1) }))
    .filter(({ range, quality }) => quality > 0 && /(application|text)\/(json|xml)/i.test(range))
    .sort((a, b) => b.quality - a.quality);
  return /\/xml/i.test(ranked[0]?.range ?? "");
}

export function toXml(root: string, content: object): string {
  return `<?xml version="1.0" encoding="UTF-8" standalone="yes"?>${element(root, content)}`;
}

function element(name: string, value: unknown): string {
  if (value === undefined) return "";
  if (value === null) return `<${name}/>`;
  if (Array.isArray(value)) return value.map((item) => element(name, item)).join("");
  if (typeof value !== "object") return `<${name}>${escaped(String(value))}</${name}>`;
  const subtype = "type" in value && SUBTYPES.has(String(value.type)) ? value.type : undefined;
  const attributes = subtype ? ` xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance" xsi:type="${subtype}"` : "";
  const children = Object.entries(value).filter(([key]) => !subtype || key !== "type");
  return `<${name}${attributes}>${children.map(([key, child]) => element(key, child)).join("")}</${name}>`;
}

/** XML 1.0 cannot carry most control characters in any form. */
export function escaped(text: string): string {
  return text.replace(/[&<>"]|[^\t\n\r\P{Cc}]|[\ufffe\uffff]|\p{Cs}/gu, (found) => ESCAPES[found] ?? "\ufffd");
}

/** The root element's content, with every value as text. */
export async function fromXml(text: string): Promise<unknown> {
  if (text === "") return undefined;
  const { readXml } = await import("../config/xml.ts");
  return contentOf(readXml({ text })) || {};
}

function contentOf({ text, children }: Element): unknown {
  if (children.length === 0) return text.trim();
  const byName = new Map<string, unknown[]>();
  for (const child of children) {
    const namesakes = byName.get(child.name) ?? [];
    namesakes.push(contentOf(child));
    byName.set(child.name, namesakes);
  }
  return Object.fromEntries(Array.from(byName, ([name, all]) => [name, all.length > 1 ? all : all[0]]));
}
