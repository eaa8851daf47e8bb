import { startManager } from "../../manager/manager.ts";
import { serve } from "../../runtime/lifetime.ts";
import type { NatsSettings } from "../../runtime/nats/connection.ts";
import { note } from "../io/notes.ts";
import { type HealthAddress, managerTrouble, serveHealth } from "./health.ts";
import { openNatsBackend } from "./nats-backend.ts";

export interface ManagerProcess {
  name: string;
  nats: NatsSettings;
  /** For a cluster that does not exist yet. */
  shards?: number;
  threads?: number;
  nodeLossMs?: number;
  health?: HealthAddress;
}

/** `heddle manager`. */
export function runManager({ name, nats, shards, threads, nodeLossMs, health }: ManagerProcess): Promise<never> {
  return serve(async (lifetime) => {
    const { layout, bus, subjects, close, durabilityWarning } = await openNatsBackend(nats, name, shards);
    lifetime.onStop(close);
    // Not awaited: the start need not wait for the servers to report their settings.
    void durabilityWarning().then((warning) => warning && note(warning));
    if (health) await serveHealth(lifetime, health, managerTrouble(name, bus, subjects));
    const publishBeacon = (bytes: Uint8Array): void => bus.publish(subjects.beacons, bytes);
    await startManager(lifetime, { name, layout, threads, nodeLossMs, publishBeacon }, () => ({ nats }));
  });
}
