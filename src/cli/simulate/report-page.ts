import { formatDuration } from "../../model/duration.ts";
import type { Outcome } from "../../simulator/replay/replay.ts";
import { comparisonRows, type NamedOutcome, summaryOf } from "./describe.ts";

const COLOURS = ["#3b6fd4", "#e08a1e", "#2a9d6f", "#c94f6d", "#8462c9", "#2aa3b8", "#a68a2b", "#7b8494"];
const [WIDTH, HEIGHT, LEFT, BOTTOM] = [640, 220, 48, 22];
const STYLE = `
:root { color-scheme: light dark; font: 15px/1.5 system-ui, sans-serif }
body { max-width: 1360px; margin: 2rem auto; padding: 0 1rem }
table { border-collapse: collapse; font-variant-numeric: tabular-nums; white-space: nowrap }
th, td { padding: .3rem .7rem; text-align: right; border-bottom: 1px solid #8884 }
th:first-child, td:first-child { text-align: left }
.scroll { overflow-x: auto }
.runs { display: grid; gap: 2rem; grid-template-columns: repeat(auto-fit, minmax(min(100%, 420px), 1fr)) }
svg { width: 100%; max-width: 900px } svg text { fill: currentColor; font-size: 11px; opacity: .7 }
i { display: inline-block; width: .8em; height: .8em; border-radius: 2px; margin: 0 .3em 0 1em }
h1 { overflow-wrap: anywhere } section > p { min-height: 3em; margin: 0 }
h3 { margin-bottom: 0; font-size: 1rem }`;

type Measure = "share" | "waitingTasks";

function text(value: string | number): string {
  return String(value).replace(/[&<>"']/g, (character) => `&#${character.charCodeAt(0)};`);
}

/** One band for each colour. The queues beyond the colours share the last. */
function bandsOf({ series }: Outcome, paths: string[], measure: Measure): number[][] {
  const bands = COLOURS.map((): number[] => []);
  for (const line of series) {
    const band = bands[Math.min(paths.indexOf(line.path), COLOURS.length - 1)] ?? [];
    for (const [at, value] of line[measure].entries()) band[at] = (band[at] ?? 0) + value;
  }
  const tops: number[] = [];
  return bands.map((band) => {
    for (const [at, value] of band.entries()) tops[at] = (tops[at] ?? 0) + value;
    return band.length === 0 ? [] : [...tops];
  });
}

function chart(outcome: Outcome, paths: string[], measure: Measure, top: number): string {
  const y = (value: number): string => (8 + (HEIGHT - BOTTOM - 8) * (1 - value / top)).toFixed(1);
  const x = (part: number): string => (LEFT + (WIDTH - LEFT - 4) * part).toFixed(1);
  const areas = bandsOf(outcome, paths, measure).map((tops, band) => {
    const steps = tops.map((value, at) => `V${y(value)}H${x((at + 1) / tops.length)}`).join("");
    return tops.length === 0 ? "" : `<path fill="${COLOURS[band]}" d="M${x(0)} ${y(0)}${steps}V${y(0)}Z"/>`;
  });
  const marks = [0, 0.5, 1].flatMap((part) => {
    const value = measure === "share" ? `${Math.round(100 * part * top)}%` : Math.round(part * top);
    const time = formatDuration(Math.round(part * outcome.makespanSeconds) * 1000, 2);
    return [
      `<path stroke="#8885" d="M${x(0)} ${y(part * top)}H${x(1)}"/>`,
      `<text x="${LEFT - 6}" y="${y(part * top)}" dy="4" text-anchor="end">${value}</text>`,
      `<text x="${x(part)}" y="${HEIGHT - 4}" text-anchor="${["start", "middle", "end"][2 * part]}">${time}</text>`,
    ];
  });
  return `<svg viewBox="0 0 ${WIDTH} ${HEIGHT}" role="img">${areas.reverse().join("")}${marks.join("")}</svg>`;
}

/** One page that needs nothing else. Runs share their scales and colours, so that they compare by eye. */
export function reportPage(source: string, runs: NamedOutcome[]): string {
  const queues = runs.flatMap(({ outcome }) => outcome.queues).sort((a, b) => b.utilization - a.utilization);
  const paths = [...new Set(queues.map(({ path }) => path))];
  const topOf = (measure: Measure): number =>
    Math.max(...runs.flatMap(({ outcome }) => bandsOf(outcome, paths, measure).flat()));
  const [share, waiting] = [Math.max(1, topOf("share")), Math.max(2, 2 * Math.ceil(topOf("waitingTasks") / 2))];
  const labels = paths.length > COLOURS.length ? [...paths.slice(0, COLOURS.length - 1), "the others"] : paths;
  const [header = [], ...rows] = comparisonRows(runs);
  const cells = (tag: string, row: (string | number)[]): string =>
    `<tr>${row.map((cell) => `<${tag}>${text(cell)}</${tag}>`).join("")}</tr>`;
  const sections = runs.map(
    ({
      name,
      outcome,
    }) => `<section>${runs.length > 1 ? `<h2>${text(name)}</h2>` : ""}<p>${text(summaryOf(outcome))}</p>
<h3>Allocation, as a share of the cluster</h3>${chart(outcome, paths, "share", share)}
<h3>Tasks waiting</h3>${chart(outcome, paths, "waitingTasks", waiting)}</section>`,
  );
  return `<!doctype html>
<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">
<title>Heddle simulation</title><style>${STYLE}</style>
<h1>Simulation of ${text(source)}</h1>
<div class="scroll"><table>${cells("th", header)}${rows.map((row) => cells("td", row)).join("")}</table></div>
<p>${labels.map((label, at) => `<i style="background:${COLOURS[at]}"></i>${text(label)}`).join("")}</p>
<div class="runs">${sections.join("")}</div></html>
`;
}
