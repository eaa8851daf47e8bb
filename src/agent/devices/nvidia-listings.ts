import { stripVTControlCharacters } from "node:util";
import { parseXml, XmlElement } from "@rgrove/parse-xml";
import type { Gpu } from "./gpus.ts";

/** From the output of `nvidia-smi -q -x`. Only `nvidia-smi -L`, as `names`, has the UUIDs of MIG instances. */
export function readGpus(xml: string, names = ""): Gpu[] {
  // The driver may print warnings around the document.
  const document = /<nvidia_smi_log[\s\S]*<\/nvidia_smi_log>/.exec(xml)?.[0];
  if (!document) throw new Error("its output is not a whole nvidia_smi_log");
  // It names each process that uses a GPU, and a user's name for one need not be well-formed XML.
  const { root } = parseXml(document.replace(/<process_name>[\s\S]*?<\/process_name>/g, ""));
  const migIds = readMigIds(names);
  const cards = elementsAt(root, "gpu");
  const byAddress = cards.toSorted((a, b) => addressOf(a) - addressOf(b));
  return cards.flatMap((card, index): Gpu[] => {
    const uuid = textAt(card, "uuid") ?? "";
    if (!uuid.startsWith("GPU-")) return [];
    const failed =
      /GPU is lost|GPU requires reset/i.test(card.text) ||
      textAt(card, "remapped_rows", "remapped_row_failure") === "Yes";
    const model = textAt(card, "product_name");
    const minor = numberIn(textAt(card, "minor_number"));
    const whole = { card: uuid, index, busOrder: byAddress.indexOf(card), model, minor, failed };
    if (textAt(card, "mig_mode", "current_mig") !== "Enabled")
      return [{ ...whole, id: uuid, memoryMiB: memoryOf(card) }];
    return elementsAt(card, "mig_devices", "mig_device").map((mig) => {
      const instance = `${textAt(mig, "gpu_instance_id")}/${textAt(mig, "compute_instance_id")}`;
      const id = migIds.get(`${uuid} ${textAt(mig, "index")}`) ?? `MIG-${uuid}/${instance}`;
      return { ...whole, id, memoryMiB: memoryOf(mig) };
    });
  });
}

/** A PCI address such as `00000000:3B:00.0`, as a number. */
function addressOf(card: XmlElement): number {
  return Number.parseInt(card.attributes.id?.replace(/[:.]/g, "") ?? "", 16) || 0;
}

/** The elements that a path of names leads to. */
function elementsAt(parent: XmlElement | null, ...[name, ...rest]: string[]): XmlElement[] {
  if (!parent) return [];
  if (name === undefined) return [parent];
  return parent.children.flatMap((child) =>
    child instanceof XmlElement && child.name === name ? elementsAt(child, ...rest) : [],
  );
}

function textAt(parent: XmlElement, ...path: string[]): string | undefined {
  return elementsAt(parent, ...path)[0]?.text.trim();
}

function readMigIds(listing: string): Map<string, string> {
  const ids = new Map<string, string>();
  let card = "";
  for (const [, device, id = ""] of listing.matchAll(/(?:Device\s+(\d+):\s*)?\(UUID:\s*([^)\s]+)\)/g)) {
    if (device === undefined) card = id;
    else ids.set(`${card} ${device}`, id);
  }
  return ids;
}

function memoryOf(device: XmlElement): number | undefined {
  return numberIn(textAt(device, "fb_memory_usage", "total"));
}

function numberIn(text: string | undefined): number | undefined {
  const number = Number.parseInt(text ?? "", 10);
  return Number.isNaN(number) ? undefined : number;
}

export interface TopologyRow {
  /** How it reaches each GPU, by index: `NV2`, `PIX`, `SYS` and so on. */
  links: string[];
  numaNode?: number;
  /** The NUMA node that its own memory is. */
  memoryNode?: number;
  /** In the kernel's list form. */
  cpus?: string;
}

/** From the output of `nvidia-smi topo -m`, by the GPUs' indexes. */
export function readTopology(text: string): Map<number, TopologyRow> {
  const rows = stripVTControlCharacters(text)
    .split(/[\r\n]+/)
    .map((line) => line.trim().split(/\s+/))
    .filter((cells) => /^GPU\d+$/.test(cells[0] ?? "") && cells.includes("X"));
  return new Map(
    rows.map(([name = "", ...cells]) => {
      // The links to network cards come between those to GPUs and the affinities.
      const [cpus, numaNode, memoryNode] = cells.filter((cell) => /^\d|^N\/A$/.test(cell));
      const affinity = {
        cpus: cpus === "N/A" ? undefined : cpus,
        numaNode: numberIn(numaNode),
        memoryNode: numberIn(memoryNode),
      };
      return [Number(name.slice("GPU".length)), { links: cells.slice(0, rows.length), ...affinity }];
    }),
  );
}
