import { CONTAINER_PHASES, type ContainerStatus } from "../../../src/protocol/container.ts";
import type { ContainerView } from "../../../src/protocol/job-views.ts";

const LONGEST_PROGRESS = 200;

/** What a node says of a live container, beyond that it runs. */
export type Activity = Pick<ContainerView, "phase" | "progress" | "port">;

/** Undefined for the usual status, which says nothing more. Users see the result, so only well-formed values pass. */
export function activityIn({ phase, progress }: ContainerStatus, port: number | undefined): Activity | undefined {
  if (phase === undefined && port === undefined) return undefined;
  return {
    phase: CONTAINER_PHASES.find((known) => known === phase),
    progress: typeof progress === "string" ? progress.slice(0, LONGEST_PROGRESS) : undefined,
    port: Number.isInteger(port) ? port : undefined,
  };
}
