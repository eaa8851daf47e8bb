import type { CudaNumbers } from "../devices/cuda-numbers.ts";

/** The values by which CUDA sees no GPU. */
const NO_GPUS = new Set(["", "-1"]);
const BUS_ORDER = "PCI_BUS_ID";

const NOTICES = {
  otherGpus:
    "the job's CUDA_VISIBLE_DEVICES names a GPU that its task does not have, so it was set to the task's own; ask for gpu=N, and count them from 0",
  otherOrder: `the job's CUDA_DEVICE_ORDER was set to ${BUS_ORDER}, since in another order its GPUs' numbers could name other cards; give --gpu-ids uuids to keep it`,
  noNumbers:
    "its CUDA_VISIBLE_DEVICES holds UUIDs, since CUDA's numbers cannot be foreseen beside a MIG instance or a card that does not answer",
};

export interface GpuFacts {
  /** The ids of the task's GPUs. Undefined on a node that has none to give. */
  gpus?: string[];
  /** Given where the task is to have numbers in place of the ids. */
  gpuNumbers?: CudaNumbers | "unknown";
}

/**
 * Tells CUDA which GPUs are the task's. With `asked`, its own CUDA_VISIBLE_DEVICES, a job may hide them or pick among
 * them. Returns a notice if the job does not get what it has asked for.
 */
export function setGpuVariables(
  env: Record<string, string>,
  asked: string | undefined,
  { gpus, gpuNumbers }: GpuFacts,
): string | undefined {
  if (gpus === undefined || (asked !== undefined && NO_GPUS.has(asked))) {
    env.CUDA_VISIBLE_DEVICES = asked ?? "";
    return undefined;
  }
  const notices: string[] = [];
  let names = gpus;
  if (gpuNumbers === "unknown") notices.push(NOTICES.noNumbers);
  else if (gpuNumbers) {
    names = gpuNumbers.numbers;
    env.CUDA_DEVICE_ORDER ??= BUS_ORDER;
    if (env.CUDA_DEVICE_ORDER !== BUS_ORDER && !gpuNumbers.holdInAnyOrder) {
      env.CUDA_DEVICE_ORDER = BUS_ORDER;
      notices.push(NOTICES.otherOrder);
    }
  }
  const picked = asked === undefined ? [...gpus.keys()] : placesOf(asked, gpus);
  if (!picked) notices.push(NOTICES.otherGpus);
  env.CUDA_VISIBLE_DEVICES = (picked?.map((place) => names[place]) ?? names).join(",");
  return notices.join("; ") || undefined;
}

/** Which of its own GPUs a job names, by index or by id. Undefined if it names any other. */
function placesOf(asked: string, own: string[]): number[] | undefined {
  const names = asked.split(",").map((name) => name.trim());
  if (names.every((name) => /^\d+$/.test(name) && Number(name) < own.length)) return names.map(Number);
  return names.every((name) => own.includes(name)) ? names.map((name) => own.indexOf(name)) : undefined;
}
