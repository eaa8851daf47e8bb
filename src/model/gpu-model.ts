// A node names its cards as the driver does, such as "NVIDIA A100-SXM4-80GB", and users write "a100" or "a100_80gb".

/** The attribute that holds a node's model of GPU. */
export const GPU_MODEL = "gpu.model";

const WORD = /[\p{L}\p{N}]+/gu;

function wordsOf(name: string): string[] {
  return name.toLowerCase().match(WORD) ?? [];
}

/**
 * Whether `wanted` is made of whole words of `model`, in their order, whatever the case and the separators. So
 * `rtx2080ti` names a "GeForce RTX 2080 Ti", and `A10` does not name an A100.
 */
export function namesGpuModel(wanted: string, model: string): boolean {
  // Older drivers leave the maker out.
  const letters = wordsOf(wanted)
    .join("")
    .replace(/^nvidia(?=.)/, "");
  /** The lengths of the starts of `letters` that the words so far can spell. */
  const spelt = new Set([0]);
  for (const word of wordsOf(model)) {
    for (const length of [...spelt]) if (letters.startsWith(word, length)) spelt.add(length + word.length);
  }
  return letters !== "" && spelt.has(letters.length);
}

/** What can be promised of any one of these cards: the words that start all their names, if a model number is among them. */
export function sharedGpuModel([first, ...others]: string[]): string | undefined {
  if (first === undefined || others.every((other) => other === first)) return first;
  const othersWords = others.map(wordsOf);
  let shared = "";
  for (const [at, { 0: word, index }] of [...first.matchAll(WORD)].entries()) {
    if (othersWords.some((words) => words[at] !== word.toLowerCase())) break;
    shared = first.slice(0, index + word.length);
  }
  return /\d/.test(shared) ? shared : undefined;
}
