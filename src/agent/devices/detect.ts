import { availableParallelism, totalmem } from "node:os";
import { formatAmount, type Resources } from "../../model/resources.ts";

/** What this machine, or the cgroup around this process, has to offer. */
export function detectResources(): Resources {
  const bytes = Math.min(totalmem(), process.constrainedMemory() || Number.POSITIVE_INFINITY);
  return { memory: Math.floor(bytes / 2 ** 20), vcores: availableParallelism() };
}

/** A declared size this close to the real one is the machine's nominal size, not a wish to oversubscribe. */
const NOMINAL_FACTOR = 1.1;

/** What the operator declared over what was detected, corrected where the machine has slightly less. */
export function offeredResources(
  detected: Resources,
  declared: Resources,
): { capacity: Resources; warnings: string[] } {
  const capacity = { ...detected, ...declared };
  const warnings: string[] = [];
  for (const [name, real] of Object.entries(detected)) {
    const amount = capacity[name] ?? 0;
    if (amount <= real) continue;
    const isCorrected = name === "gpu" || (name === "memory" && amount <= real * NOMINAL_FACTOR);
    if (isCorrected) capacity[name] = real;
    const facts = `${name}=${formatAmount(name, amount)} is declared, but the machine has ${formatAmount(name, real)}`;
    warnings.push(`${facts}; it offers ${isCorrected ? "what it has" : "what is declared"}`);
  }
  return { capacity, warnings };
}
