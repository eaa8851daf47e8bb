/** Upper bounds in seconds, from a disk's sync to a day in a queue. */
export const BUCKET_SECONDS = [0.001, 0.005, 0.025, 0.1, 0.5, 2, 10, 60, 600, 3600, 21_600, 86_400];

/** Plain data, so that it can travel in a reply. `counts` has one more entry, for what is above every bound. */
export interface Histogram {
  counts: number[];
  sumSeconds: number;
}

export function newHistogram(): Histogram {
  return { counts: new Array(BUCKET_SECONDS.length + 1).fill(0), sumSeconds: 0 };
}

export function observe(histogram: Histogram, ms: number): void {
  const seconds = Math.max(0, ms) / 1000;
  let at = 0;
  while (seconds > (BUCKET_SECONDS[at] ?? Number.POSITIVE_INFINITY)) at++;
  histogram.counts[at] = (histogram.counts[at] ?? 0) + 1;
  histogram.sumSeconds += seconds;
}
