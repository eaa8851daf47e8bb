/**
 * The numbers by which a task's CUDA knows its GPUs. They are neither nvidia-smi's on the host nor the N of
 * /dev/nvidiaN: CUDA counts from 0, and only the cards that the process can open. Its default order puts the fastest
 * card first and is otherwise unspecified, so these numbers are for CUDA_DEVICE_ORDER=PCI_BUS_ID.
 */
import type { Gpu } from "./gpus.ts";

export interface CudaNumbers {
  /** In the order of the task's GPUs. */
  numbers: string[];
  /** The task can open only its own cards, so the numbers name them in any CUDA_DEVICE_ORDER. */
  holdInAnyOrder: boolean;
}

const placeOf = (gpu: Gpu): number => gpu.busOrder ?? gpu.index;

/**
 * Undefined where only UUIDs are safe: a MIG instance has no number, and nobody can tell whether CUDA counts a card
 * that has failed, or one that the agent knows nothing of.
 */
export function cudaNumbers(own: Gpu[], ofMachine: Gpu[], canOpen: (gpu: Gpu) => boolean): CudaNumbers | undefined {
  const open = ofMachine.filter(canOpen);
  if (open.some(({ id, failed }) => failed || id.startsWith("MIG-")) || own.some((gpu) => placeOf(gpu) < 0)) {
    return undefined;
  }
  const countBefore = (gpu: Gpu, cards: Gpu[]): number =>
    new Set(cards.map(placeOf).filter((place) => place < placeOf(gpu))).size;
  if (own.some((gpu) => gpu.card && countBefore(gpu, ofMachine) < placeOf(gpu))) return undefined;
  const hidden = ofMachine.filter((gpu) => !canOpen(gpu));
  return {
    numbers: own.map((gpu) => String(placeOf(gpu) - countBefore(gpu, hidden))),
    holdInAnyOrder: open.length === own.length,
  };
}
