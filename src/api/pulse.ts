// The types of pulse-schemas.ts, in a file that the console can import without loading zod.
import type { z } from "zod";
import type { pulseSchema, troubleSchema } from "./pulse-schemas.ts";

/** How many samples a gateway and a console keep. */
export const MOST_SAMPLES = 900;

export type Pulse = z.infer<typeof pulseSchema>;
export type Sample = Pulse["samples"][number];
export type RecentEvent = Pulse["events"][number];
export type Trouble = z.infer<typeof troubleSchema>;
