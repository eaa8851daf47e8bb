import type { JSX } from "preact";
import type { Tone } from "./basics.tsx";
import { clock, moment, percent } from "./format.ts";

const DAY_MS = 86_400_000;

export interface Point {
  at: number;
  value: number;
  limit?: number;
}

function Axis({ from, to }: { from: number; to: number }): JSX.Element {
  const show = to - from > DAY_MS / 2 ? moment : clock;
  return (
    <div class="row spread quiet small">
      <span>{show(from)}</span>
      <span>{show(to)}</span>
    </div>
  );
}

/** A value over time, as steps, under its limit if it has one. */
export function TimeChart({ points, label }: { points: Point[]; label: string }): JSX.Element {
  const to = points.at(-1)?.at ?? 0;
  const from = Math.min(points[0]?.at ?? 0, to - 1000);
  const top = 1.05 * Math.max(1, ...points.map(({ value, limit = 0 }) => Math.max(value, limit)));
  const steps = (heightOf: (point: Point) => number): string =>
    points
      .map(
        (point, at) =>
          `${at === 0 ? "M0 " : `H${percent((point.at - from) / (to - from)).slice(0, -1)}V`}${99 * (1 - heightOf(point) / top)}`,
      )
      .concat(points.length > 0 ? "H100" : [])
      .join("");
  const edge = steps(({ value }) => value);
  return (
    <div>
      <svg class="chart" viewBox="0 0 100 100" preserveAspectRatio="none" role="img" aria-label={label}>
        <path class="floor" d="M0 99H100" />
        {edge && <path class="area" d={`${edge}V99H0Z`} />}
        {points[0]?.limit !== undefined && <path class="limit" d={steps(({ limit = 0 }) => limit)} />}
        <path class="edge" d={edge} />
      </svg>
      <Axis from={from} to={to} />
    </div>
  );
}

export interface Lane {
  label: string;
  spans: { from: number; to: number; tone: Tone; title: string }[];
}

/** Spans on one time axis, with a mark at `now` if it lies within. */
export function Lanes({
  lanes,
  from,
  to,
  now,
}: {
  lanes: Lane[];
  from: number;
  to: number;
  now?: number;
}): JSX.Element {
  const part = (at: number): number => Math.min(1, Math.max(0, (at - from) / Math.max(1, to - from)));
  const lane = ({ label, spans }: Lane): JSX.Element[] => [
    <span key={`${label}:`} class="quiet">
      {label}
    </span>,
    <div key={label} class="bar">
      {spans.map((span) => (
        <span
          key={span.from}
          class={`toned tone-${span.tone}`}
          title={span.title}
          style={{ left: percent(part(span.from)), width: percent(part(span.to) - part(span.from)) }}
        />
      ))}
      {now !== undefined && <span class="guarantee" title="now" style={{ left: percent(part(now)) }} />}
    </div>,
  ];
  return (
    <div class="lanes">
      {lanes.flatMap(lane)}
      <span />
      <Axis from={from} to={to} />
    </div>
  );
}

export function Meter({ part, label }: { part: number; label: string }): JSX.Element {
  return (
    <div class="bar" role="img" aria-label={label} title={label}>
      <span class="used" style={{ width: percent(part) }} />
    </div>
  );
}
