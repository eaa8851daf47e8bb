import { formatDuration } from "../../model/duration.ts";
import type { JobView } from "../../protocol/jobs.ts";

const WIDTH = 20;
const CLEAR_LINE = "\r\x1b[K";

export function progressLine({ tasks, startedAt }: JobView, now: number): string {
  const done = tasks.succeeded + tasks.failed + tasks.cancelled;
  const total = done + tasks.running + tasks.pending;
  const filled = Math.floor((WIDTH * done) / total);
  const parts = [`[${"#".repeat(filled).padEnd(WIDTH, "-")}] ${done}/${total}`, `${tasks.running} running`];
  if (tasks.failed > 0) parts.push(`${tasks.failed} failed`);
  if (startedAt !== undefined && done > 0 && done < total) {
    const leftSeconds = Math.ceil(((now - startedAt) * (total - done)) / done / 1000);
    parts.push(`about ${formatDuration(leftSeconds * 1000, 2)} left`);
  }
  return parts.join(", ");
}

/** One line at the foot of a terminal, for jobs of several independent tasks. Elsewhere it draws nothing. */
export class ProgressBar {
  private isDrawn = false;

  draw(job: JobView): void {
    const { isTTY, columns } = process.stderr;
    const total = Object.values(job.tasks).reduce((sum, count) => sum + count);
    if (!isTTY || process.env.TERM === "dumb" || total < 2 || job.gang || job.master) return;
    process.stderr.write(CLEAR_LINE + progressLine(job, Date.now()).slice(0, (columns || 80) - 1));
    this.isDrawn = true;
  }

  clear(): void {
    if (this.isDrawn) process.stderr.write(CLEAR_LINE);
    this.isDrawn = false;
  }
}
