import { isRefusal } from "../../src/model/errors.ts";
import { type Effects, savedUnder } from "../../src/runtime/actor.ts";
import type { Queue } from "./queue.ts";
import type { Tree } from "./tree.ts";

const PREFIX = "created-queue/";
/** Each change of the tree makes the scheduler sort all its jobs again, so guarantees change hands at this pace. */
const HANDOVER_MS = 1500;

/** The life of the queues that jobs bring into being. Their paths are saved; their settings come from the templates. */
export class CreatedQueues {
  /** The scheduler has not been told of the latest. */
  changed = false;
  private readonly effects: Effects;
  /** Of the leaves, oldest first. */
  private readonly paths: Set<string>;
  private readonly expired = new Set<string>();
  private readonly unfair = new Set<string>();
  private isHandoverDue = false;

  constructor(effects: Effects, saved: ReadonlyMap<string, unknown>) {
    this.effects = effects;
    this.paths = new Set([...savedUnder<number>(saved, PREFIX)].sort(([, a], [, b]) => a - b).map(([path]) => path));
  }

  /** Adds to a new tree those that it still has a place for. */
  attachTo(tree: Tree): void {
    for (const path of this.paths) {
      const leaf = tree.byPath.has(path) ? undefined : tree.plan(path);
      if (leaf && !isRefusal(leaf)) tree.attach(leaf);
    }
  }

  /** The tree is now the cluster's. */
  adopt(tree: Tree): void {
    for (const path of this.paths) {
      const leaf = tree.byPath.get(path);
      if (leaf?.spec.created) this.observe(leaf);
      else this.forget(path);
    }
  }

  add(tree: Tree, leaf: Queue): void {
    if (tree.byPath.has(leaf.path)) return;
    tree.attach(leaf);
    this.paths.add(leaf.path);
    this.effects.save(PREFIX + leaf.path, this.effects.now);
    this.changed = true;
  }

  /** Call it when a leaf may have become empty, or have stopped being so. */
  observe({ spec, path, parent, counts }: Queue): void {
    const creation = parent?.spec.autoCreate;
    if (!spec.created || !parent || !creation || counts.jobs > 1) return;
    const { effects } = this;
    this.expired.delete(path);
    if (counts.jobs > 0 || creation.expiryMs === undefined) effects.clearTimer(PREFIX + path);
    else effects.setTimer(PREFIX + path, effects.now + creation.expiryMs, () => this.expired.add(path));
    if (creation.kind !== "fixed") return;
    if (this.unfair.size === 0) {
      effects.setTimer("handover", effects.now + HANDOVER_MS, () => {
        this.isHandoverDue = true;
      });
    }
    this.unfair.add(parent.path);
  }

  /** Does what has fallen due. Call it only while every shard's jobs are known. */
  settle(tree: Tree): void {
    for (const path of this.expired) {
      for (const queue of tree.byPath.get(path)?.lineage ?? []) {
        if (!queue.spec.created || queue.counts.jobs > 0 || queue.children.size > 0) break;
        tree.detach(queue);
        this.forget(queue.path);
        this.changed = true;
      }
    }
    this.expired.clear();
    if (!this.isHandoverDue) return;
    for (const path of this.unfair) {
      const parent = tree.byPath.get(path);
      if (parent && tree.putIdleLast(parent)) this.changed = true;
    }
    this.unfair.clear();
    this.isHandoverDue = false;
  }

  private forget(path: string): void {
    if (this.paths.delete(path)) this.effects.erase(PREFIX + path);
    this.effects.clearTimer(PREFIX + path);
  }
}
