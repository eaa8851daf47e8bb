import { HeddleError } from "../../model/errors.ts";
import { countOf, type Indices, lengthOf, MOST_TASKS } from "../../model/indices.ts";

const LARGEST_INDEX = 2 ** 31 - 1;
/** Runs that cross each other can only be merged value by value. */
const MOST_CROSSING_VALUES = 100_000;

/** Reads `1-9:2,20%2`: values, ranges and steps, then how many may run at once. */
export function parseArray(written: string): { indices: Indices; throttle?: number } {
  const refuse = (cause: string): never => {
    throw new HeddleError("invalid", `"${written}" is not an array: ${cause}`);
  };
  const [list = "", throttle, extra] = written.replace(/\s/g, "").split("%");
  if (extra !== undefined || (throttle !== undefined && !/^0*[1-9]\d{0,8}$/.test(throttle))) {
    refuse("after % give how many tasks may run at once, 1 or more");
  }
  const runs = list.split(",").map((part): Indices[number] => {
    const match = /^(\d+)(?:-(\d+)(?::(\d+))?)?$/.exec(part) ?? refuse("write it like 0-99 or 1-9:2,20%2");
    const [first, last, step] = [Number(match[1]), Number(match[2] ?? match[1]), Number(match[3] ?? 1)];
    if (last < first) refuse(`${part} runs backwards`);
    if (step < 1) refuse("a step is 1 or more");
    if (Math.max(last, step) > LARGEST_INDEX) refuse(`the largest index is ${LARGEST_INDEX}`);
    return [first, last - ((last - first) % step), step];
  });
  const indices = withoutRepeats(runs) ?? refuse("its stepped ranges overlap; list each value once");
  if (countOf(indices) > MOST_TASKS) refuse(`it has ${countOf(indices)} tasks, and the limit is ${MOST_TASKS}`);
  return { indices, throttle: throttle === undefined ? undefined : Number(throttle) };
}

function withoutRepeats(runs: Indices): Indices | undefined {
  const merged: Indices = [];
  for (const run of runs.sort((a, b) => a[0] - b[0])) {
    const before = merged.at(-1);
    if (before && before[2] === 1 && run[2] === 1 && run[0] <= before[1] + 1) before[1] = Math.max(before[1], run[1]);
    else if (!before || run[0] > before[1]) merged.push([...run]);
    else if (countOf(runs) > MOST_CROSSING_VALUES) return undefined;
    else return withoutRepeats(runs.flatMap(singleValues));
  }
  return merged;
}

function singleValues(run: Indices[number]): Indices {
  return Array.from({ length: lengthOf(run) }, (_, at) => [run[0] + at * run[2], run[0] + at * run[2], 1]);
}
