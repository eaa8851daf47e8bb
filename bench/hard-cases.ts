import { parseConstraints } from "../src/formats/values/constraints.ts";
import { DecisionLoad, type Load, STANDARD_LOAD } from "./decision-load.ts";
import { measure, type Run, repeat, type Settings, showRate, showTarget } from "./measure.ts";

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

function measureOnce(load: DecisionLoad): Promise<Run> {
  return measure({}, async () => load.decide(DECISIONS));
}

/** Each case runs by turns with the standard load, so that a change in the machine's speed affects both alike. */
export async function run({ runs }: Settings): Promise<void> {
  const standard = new DecisionLoad(STANDARD_LOAD);
  for (const [name, changes] of Object.entries(CASES)) {
    const load = new DecisionLoad({ ...STANDARD_LOAD, ...changes });
    const turns = await repeat(runs, async () => ({
      usual: await measureOnce(standard),
      hard: await measureOnce(load),
    }));
    const usualRuns = turns.map(({ usual }) => usual);
    const hardRuns = turns.map(({ hard }) => hard);
    const usualRate = showRate("the standard load", "decisions", usualRuns);
    const hardRate = showRate(name, "decisions", hardRuns);
    if (changes.misfits) showTarget("the cost of a decision, over the usual", usualRate / hardRate, "at most", 2);
    showTarget("the longest turn, in milliseconds", load.longestTurnMs, "at most", LONGEST_TURN_MS);
  }
}
