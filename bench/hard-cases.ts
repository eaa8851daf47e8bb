import { parseConstraints } from "../src/formats/values/constraints.ts";
import { DecisionLoad, type Load, STANDARD_LOAD } from "./decision-load.ts";
import { measure, repeat, type Settings, showRate, showTarget } from "./measure.ts";

const DECISIONS = 20_000;
/** A tenth of the silence after which a shard is taken over. */
const LONGEST_TURN_MS = 300;

const CASES: Record<string, Partial<Load>> = {
  "100,000 misfits": { misfits: 100_000 },
  "the same, in one queue": { misfits: 100_000, fanOut: [1] },
  "1,000 shapes": {
    sizes: Array.from({ length: 1000 }, (_, at) => ({ memory: 1024 + 25 * (at >> 2), vcores: 1 + (at % 4) })),
  },
  "anti-affinity on all": { constraints: parseConstraints("apart") },
};

export async function run({ runs }: Settings): Promise<void> {
  for (const [name, changes] of Object.entries(CASES)) {
    const load = new DecisionLoad({ ...STANDARD_LOAD, ...changes });
    showRate(name, "decisions", await repeat(runs, () => measure({}, async () => load.decide(DECISIONS))));
    showTarget("the longest turn, in milliseconds", load.longestTurnMs, "at most", LONGEST_TURN_MS);
  }
}
