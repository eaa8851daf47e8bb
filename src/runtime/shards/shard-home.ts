import type { Layout, Peer, ShardName, Subjects } from "../../protocol/layout.ts";
import type { ActorSystem } from "../actor.ts";
import type { World } from "../ports.ts";

/** What a shard needs from the host that runs it. */
export interface ShardHome {
  readonly world: World;
  readonly layout: Layout;
  readonly subjects: Subjects;
  readonly actorSystem: ActorSystem;
  hearingSince(): number | undefined;
  /** Counts a frame that was dropped. */
  malformed(subject: string): void;
  /** An actor has thrown, so the shard's state is in doubt. Nothing of its turn was saved or sent. */
  crashed(shard: ShardName, error: unknown, agent?: Peer): void;
  /** Whether the agent's last frame crashed a shard a short while ago, so that its frames are dropped. */
  isQuarantined(agent: Peer): boolean;
}
