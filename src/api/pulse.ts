import type { JobId, NodeName } from "../model/ids.ts";
import type { Resources } from "../model/resources.ts";

/** How many samples a gateway and a console keep. */
export const MOST_SAMPLES = 900;

export interface Sample {
  at: number;
  total: Resources;
  used: Resources;
  pending: Resources;
}

export interface RecentEvent {
  at: number;
  job?: JobId;
  node?: NodeName;
  text: string;
}

/** The cluster at a glance, as a gateway streams it to consoles. */
export interface Pulse {
  serial: number;
  /** All that the gateway has in a stream's first pulse, and then only the new one. */
  samples: Sample[];
  jobs: { running: number; pending: number };
  containers: number;
  nodes: { count: number; ready: number; troubled: { name: NodeName; state: string; reason?: string }[] };
  /** Newest first. */
  events: RecentEvent[];
}
