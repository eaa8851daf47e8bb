// Which of the machine's GPUs an agent gives out.
import { HeddleError } from "../../model/errors.ts";
import type { NodeOptions } from "../host/settings.ts";
import type { Gpu } from "./gpus.ts";

export interface GpuChoice {
  devices: Gpu[];
  warning?: string;
}

/**
 * Those that `--gpus` names, or else those that the agent's own CUDA_VISIBLE_DEVICES leaves, or else all that were
 * found. An agent that shares its machine takes its part of them.
 */
export function chooseGpus(found: Gpu[], options: NodeOptions, visible: string | undefined): GpuChoice {
  const { gpus: names, resources, share } = options;
  const declared = (resources?.gpu ?? 0) * (share?.count ?? 1);
  const { devices, warning } = names
    ? { devices: names.flatMap((name) => resolve(name, found)), warning: undefined }
    : leftVisible(found, visible, declared);
  const all = [...new Map(devices.map((gpu) => [gpu.id, gpu])).values()];
  if (!share) return { devices: all, warning };
  const each = resources?.gpu ?? Math.ceil(all.length / share.count);
  return { devices: all.slice(share.index * each, (share.index + 1) * each), warning };
}

/** As in CUDA, the list ends at its first entry that names no device. */
function leftVisible(found: Gpu[], visible: string | undefined, declared: number): GpuChoice {
  if (visible === undefined) return { devices: found };
  const devices: Gpu[] = [];
  for (const name of visible.split(",").map((entry) => entry.trim())) {
    const isDeclared = found.length === 0 && devices.length < declared && /^(\d+$|GPU-|MIG-)/.test(name);
    const matching = isDeclared ? resolve(name, []) : named(name, found);
    devices.push(...matching);
    if (matching.length > 0) continue;
    if (found.length === 0) break;
    const offered = devices.length > 0 ? "only those before it" : "none";
    const entry = JSON.stringify(name.slice(0, 100));
    return { devices, warning: `${entry} in its CUDA_VISIBLE_DEVICES names no GPU, so it offers ${offered}` };
  }
  return { devices };
}

/** By index, by UUID, or by the start of just one UUID. A card in MIG mode stands for its instances. */
function named(name: string, found: Gpu[]): Gpu[] {
  const uuids = new Set(found.flatMap(({ id, card }) => [id, card ?? id]));
  const started = [...uuids].filter((uuid) => /^(GPU|MIG)-./.test(name) && uuid.startsWith(name));
  const whole = started.length === 1 ? started[0] : name;
  return found.filter((gpu) => [gpu.id, gpu.card, String(gpu.index)].includes(whole));
}

function resolve(name: string, found: Gpu[]): Gpu[] {
  const [id = "", minor] = name.split(":");
  const matching = named(id, found);
  if (matching.length > 0) return matching;
  if (found.length > 0) throw new HeddleError("invalid", `nvidia-smi lists no GPU ${id}; check --gpus`);
  return [{ id, index: /^\d+$/.test(id) ? Number(id) : -1, minor: minor === undefined ? undefined : Number(minor) }];
}
