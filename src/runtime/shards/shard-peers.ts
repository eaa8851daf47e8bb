/**
 * A shard's links to other shards and to agents: which frames it takes, and how their messages reach its actors.
 *
 * Shards are trusted. An agent is not: it is known only by the subject that it may publish to, the actors must admit each
 * of its frames, and its messages are checked before they are delivered.
 */
import { packVersioned } from "../../protocol/codec.ts";
import { type LinkFrame, packLinkFrame } from "../../protocol/frames.ts";
import { agentPeer, kindOf, nodeOf, type Peer, type ShardName } from "../../protocol/layout.ts";
import type { Message } from "../../protocol/messages.ts";
import { type ShardActors, savedUnder } from "../actor.ts";
import type { ShardStore } from "../journals/shard-store.ts";
import { type LinkOwner, Links } from "../links/links.ts";
import type { ShardHome } from "./shard-home.ts";

/** Under it, the highest epoch of each other shard is saved. */
const EPOCH_PREFIX = "peer/";

export interface ShardPeersParts {
  shard: ShardName;
  home: ShardHome;
  store: ShardStore;
  /** They are built after the links, since they may send at once. */
  actors(): ShardActors;
  requestTurn(): void;
}

export class ShardPeers implements LinkOwner {
  readonly links: Links;
  readonly wake: () => void;
  /** How many messages it has delivered. */
  messageCount = 0;
  private readonly shard: ShardName;
  private readonly home: ShardHome;
  private readonly store: ShardStore;
  private readonly actors: () => ShardActors;
  private readonly shards: ReadonlySet<Peer>;
  /** By the subjects that they publish to. */
  private readonly agents = new Map<string, Peer>();

  constructor({ shard, home, store, actors, requestTurn }: ShardPeersParts) {
    this.shard = shard;
    this.home = home;
    this.store = store;
    this.actors = actors;
    this.wake = requestTurn;
    this.shards = new Set(home.layout.peersOf(shard));
    const { clock, thresholds } = home.world;
    const savedEpochs = new Map(savedUnder<number>(store.values, EPOCH_PREFIX)) as Map<Peer, number>;
    this.links = new Links(shard, store.epoch, clock, this, savedEpochs, thresholds.linkWindow);
  }

  /** Whether this shard keeps a link to that one. */
  hasShard(peer: Peer): boolean {
    return this.shards.has(peer);
  }

  /** The agent that publishes to `subject`. Undefined if its node is another shard's. */
  agentOf(subject: string): Peer | undefined {
    let agent = this.agents.get(subject);
    if (agent) return agent;
    const node = this.home.subjects.publisher(subject);
    if (this.home.layout.nodeShard(node) !== this.shard) return undefined;
    agent = agentPeer(node);
    this.agents.set(subject, agent);
    return agent;
  }

  receiveFromAgent(agent: Peer, frame: LinkFrame): void {
    const { world, subjects, layout } = this.home;
    if (frame.cluster !== undefined && frame.cluster !== layout.record.createdAt) {
      // The greeting names this cluster, from which the agent sees that its state is another's.
      this.links.greet(agent);
      return;
    }
    const actors = this.actors();
    const verdict = actors.admit?.(agent, frame.instance) ?? "admitted";
    if (typeof verdict === "object") world.bus.publish(subjects.inbox(agent), packVersioned(verdict));
    else if (verdict === "admitted" && this.links.receive(agent, frame)) actors.heard?.(agent);
  }

  transmit(peer: Peer, frame: LinkFrame): void {
    const { world, subjects, layout } = this.home;
    const cluster = kindOf(peer) === "agent" ? layout.record.createdAt : undefined;
    world.bus.publish(subjects.inbox(peer), packLinkFrame(frame, cluster));
  }

  linked(peer: Peer, epoch: number): void {
    const key = EPOCH_PREFIX + peer;
    if (kindOf(peer) !== "agent" && this.store.values.get(key) !== epoch) this.store.save(key, epoch);
    this.actors().linked(peer);
  }

  deliver(peer: Peer, received: Message[], isReport: boolean): void {
    const messages = kindOf(peer) === "agent" ? this.wellFormed(peer, received) : received;
    const actors = this.actors();
    this.messageCount += messages.length;
    if (isReport) actors.reported(peer, messages);
    else for (const message of messages) actors.received(peer, message);
  }

  canWait(message: Message): boolean {
    return this.home.actorSystem.canWaitForAgent(message);
  }

  /** No peer's word deposes an owner. A write settles it: the journal refuses it if the peer is right. */
  outranked(): void {
    this.store.save("challenged-at", this.home.world.clock.now());
  }

  malformed(peer: Peer): void {
    this.home.malformed(peer);
  }

  private wellFormed(agent: Peer, received: Message[]): Message[] {
    const node = nodeOf(agent);
    const messages = received.filter((message) => this.home.actorSystem.isValidFromAgent(message, node));
    if (messages.length < received.length) this.malformed(agent);
    return messages;
  }
}
