import { setTimeout as delay } from "node:timers/promises";
import type { Backend } from "../../gateway/start.ts";
import { HeddleError, messageOf } from "../../model/errors.ts";
import { Subjects } from "../../protocol/layout.ts";
import { openLayout } from "../../runtime/journals/cluster-record.ts";
import type { NatsSettings } from "../../runtime/nats/connection.ts";
import { type NatsPorts, openNats } from "../../runtime/nats/open.ts";

/** A replicated JetStream takes connections well before it has a leader. */
const JETSTREAM_PATIENCE_MS = 30_000;

export async function openNatsBackend(
  settings: NatsSettings,
  name: string,
  shardCount: number | undefined,
): Promise<Backend & NatsPorts> {
  const ports = await openNats(settings, name);
  for (const deadline = Date.now() + JETSTREAM_PATIENCE_MS; ; await delay(250)) {
    try {
      const layout = await openLayout(ports.journals, shardCount);
      return { ...ports, subjects: new Subjects(settings.cluster), layout };
    } catch (error) {
      if (error instanceof HeddleError) throw error;
      if (Date.now() < deadline) continue;
      throw new HeddleError(
        "unavailable",
        `JetStream does not answer (${messageOf(error)}); is it enabled, and are ${settings.replicas} of its servers up?`,
      );
    }
  }
}
