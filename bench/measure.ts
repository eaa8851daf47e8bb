import { readdirSync, readFileSync } from "node:fs";
import { median, secondsOf, spread } from "./figures.ts";

/** Linux reports a process's times in hundredths of a second on every architecture in use. */
const TICKS_A_SECOND = 100;

export interface Settings {
  runs: number;
  minutes: number;
}

/** One run: how much was done, in how long, and what each process spent on it. */
export interface Run {
  count: number;
  seconds: number;
  cpuSeconds: Record<string, number>;
}

/** Process ids by the name under which their cost is shown. */
export type Processes = Record<string, number>;

function procFile(pid: number, name: string): string {
  try {
    return readFileSync(`/proc/${pid}/${name}`, "utf8");
  } catch {
    return "";
  }
}

function family(pid: number): number[] {
  const tasks = procFile(pid, "stat") ? readdirSync(`/proc/${pid}/task`) : [];
  const children = tasks.flatMap((task) => procFile(pid, `task/${task}/children`).split(" ").filter(Boolean));
  return [pid, ...children.map(Number).flatMap(family)];
}

function sum(values: number[]): number {
  return values.reduce((total, value) => total + value, 0);
}

/** With its descendants, living or waited for. */
export function cpuSecondsOf(pid: number): number {
  const fields = (member: number): string[] => procFile(member, "stat").split(") ").at(-1)?.split(" ") ?? [];
  return sum(family(pid).flatMap((member) => fields(member).slice(11, 15).map(Number))) / TICKS_A_SECOND;
}

function ownCpuSeconds(): number {
  const { user, system } = process.cpuUsage();
  return (user + system) / 1e6;
}

function machineCpuSeconds(): number {
  const [user = 0, nice = 0, system = 0, , , irq = 0, softIrq = 0] = readFileSync("/proc/stat", "utf8")
    .split(/\s+/, 8)
    .slice(1)
    .map(Number);
  return (user + nice + system + irq + softIrq) / TICKS_A_SECOND;
}

/** With its descendants. `RssAnon` leaves out mapped files, which the kernel may take back. */
export function residentMiB(pid: number, field: "VmRSS" | "RssAnon" = "VmRSS"): number {
  const pattern = new RegExp(`^${field}:\\s*(\\d+)`, "m");
  return sum(family(pid).map((member) => Number(pattern.exec(procFile(member, "status"))?.[1] ?? 0))) / 1024;
}

/** `work` returns how much it did, having checked that it was done. */
export async function measure(processes: Processes, work: () => Promise<number>): Promise<Run> {
  const read = (): Record<string, number> => ({
    ...Object.fromEntries(Object.entries(processes).map(([name, pid]) => [name, cpuSecondsOf(pid)])),
    driver: ownCpuSeconds(),
    "whole machine": machineCpuSeconds(),
  });
  const before = read();
  let count = 0;
  const seconds = await secondsOf(async () => {
    count = await work();
  });
  const spent = Object.entries(read()).map(([name, after]) => [name, after - (before[name] ?? 0)]);
  return { count, seconds, cpuSeconds: Object.fromEntries(spent) };
}

/** The first `warmUps` results are thrown away. */
export async function repeat<T>(runs: number, once: () => Promise<T>, warmUps = 1): Promise<T[]> {
  const results: T[] = [];
  while (results.length < warmUps + runs) results.push(await once());
  return results.slice(warmUps);
}

export function percentile(values: number[], percent: number): number {
  return values.toSorted((a, b) => a - b)[Math.ceil((values.length * percent) / 100) - 1] ?? Number.NaN;
}

export function show(who: string, text: string): void {
  console.log(`  ${who.padEnd(24)} ${text}`);
}

/** Prints the rate and the cost of each unit, and returns the median rate. */
export function showRate(who: string, units: string, runs: Run[]): number {
  const rates = runs.map(({ count, seconds }) => count / seconds);
  const costs = Object.keys(runs[0]?.cpuSeconds ?? {}).map((name) => {
    const each = median(runs.map(({ count, cpuSeconds }) => (cpuSeconds[name] ?? 0) / count));
    return `${name} ${(each * 1e6).toFixed(each < 1e-4 ? 1 : 0)}`;
  });
  show(who, `${spread(rates)} ${units} a second`);
  show("", `CPU microseconds each: ${costs.join(", ")}`);
  return median(rates);
}

export function showTarget(what: string, ratio: number, bound: "at least" | "at most", target: number): void {
  const met = bound === "at least" ? ratio >= target : ratio <= target;
  console.log(`  => ${what}: ${ratio.toFixed(2)} (target: ${bound} ${target}, ${met ? "met" : "MISSED"})`);
}

export async function until(what: string, holds: () => unknown, everyMs = 20, patienceMs = 300_000): Promise<void> {
  const deadline = Date.now() + patienceMs;
  while (!(await holds())) {
    if (Date.now() > deadline) throw new Error(`gave up waiting for ${what}`);
    await new Promise((resolve) => setTimeout(resolve, everyMs));
  }
}
