import { amountsOf } from "../../src/formats/queue-file/capacity.ts";
import { whileCapacityLasts } from "../../src/formats/queue-file/entitlements.ts";
import { isQueueName } from "../../src/formats/queue-file/queue-checks.ts";
import { inheritedFrom } from "../../src/formats/queue-file/queue-fields.ts";
import { guaranteedFractions } from "../../src/formats/queue-file/queue-fractions.ts";
import { didYouMean } from "../../src/formats/text/spelling.ts";
import { isRefusal, type Refusal, refusal } from "../../src/model/errors.ts";
import {
  type AutoCreation,
  DEFAULT_PARTITION,
  leafName,
  NOTHING,
  ownValue,
  parentPath,
  type QueueConfig,
  type QueueSettings,
  type QueueSpec,
} from "../../src/model/queue-config.ts";
import { Queue } from "./queue.ts";

const QUEUES_NAMED_IN_A_REFUSAL = 8;

/** The queues of one configuration, with those that were created since. It finds a queue by what users call it. */
export class Tree {
  readonly config: QueueConfig;
  /** Parents come before their children. */
  readonly byPath = new Map<string, Queue>();
  private readonly byName = new Map<string, Queue[]>();
  /** For a job that names none. */
  readonly defaultQueue: string;
  private readonly fractions = new Map<string, Map<string, number | null>>();

  constructor(config: QueueConfig) {
    this.config = config;
    for (const spec of config.queues) this.attach(new Queue(spec, this.byPath.get(parentPath(spec.path) ?? "")));
    const [only, second] = this.leaves();
    this.defaultQueue = only && !second ? only.path : this.byPath.has("root.default") ? "root.default" : "default";
  }

  /** Returns the queues that were not part of the tree before, parents first. */
  attach(leaf: Queue): Queue[] {
    const fresh = leaf.lineage.filter((queue) => !this.byPath.has(queue.path)).reverse();
    for (const queue of fresh) {
      const name = leafName(queue.path);
      this.byPath.set(queue.path, queue);
      this.byName.set(name, [...(this.byName.get(name) ?? []), queue]);
      queue.parent?.children.add(queue);
      this.fractions.clear();
    }
    return fresh;
  }

  detach(queue: Queue): void {
    const name = leafName(queue.path);
    const namesakes = this.byName.get(name)?.filter((other) => other !== queue) ?? [];
    if (namesakes.length > 0) this.byName.set(name, namesakes);
    else this.byName.delete(name);
    this.byPath.delete(queue.path);
    queue.parent?.children.delete(queue);
    this.fractions.clear();
  }

  has(written: string): boolean {
    return this.byName.has(written) || this.byPath.has(this.pathOf(written));
  }

  /** A leaf that has to be created is returned unattached, so that a job that is then refused leaves no trace. */
  resolve(written: string, mayCreate: boolean): Queue | Refusal {
    const namesakes = this.named(written, (queue) => queue.isLeaf);
    if (namesakes.length > 1)
      return refusal("invalid", `several queues are named ${written}; give one of ${list(namesakes)}`);
    const path = this.pathOf(written);
    const queue = namesakes[0] ?? this.byPath.get(path);
    if (queue?.isLeaf) return queue;
    if (queue) {
      const below = this.leaves().filter((leaf) => leaf.lineage.includes(queue));
      const choices = [
        ...(below.length > 0 ? [`one of ${list(below)}`] : []),
        ...(queue.spec.autoCreate ? [`a new ${queue.path}.NAME`] : []),
      ];
      return refusal(
        "invalid",
        `${queue.path} is a parent queue; submit to ${choices.join(", or ") || "a leaf below it"}`,
      );
    }
    const made = mayCreate ? this.plan(path) : undefined;
    if (made && !isRefusal(made)) return this.refuseCreation(made) ?? made;
    if (made) return made;
    const leaves = this.leaves();
    const hint = didYouMean(
      leafName(written),
      leaves.map((leaf) => leafName(leaf.path)),
    );
    return refusal("invalid", `there is no queue "${written}"${hint}; choose with --queue from ${list(leaves)}`);
  }

  /** The unattached leaf that the templates give for this path. Undefined where nothing is created. */
  plan(path: string): Queue | Refusal | undefined {
    let above = parentPath(path);
    while (above !== undefined && !this.byPath.has(above)) above = parentPath(above);
    let queue = this.byPath.get(above ?? "");
    const creation = queue?.spec.autoCreate;
    if (!queue || !creation) return undefined;
    const names = path.slice(queue.path.length + 1).split(".");
    const depth = creation.kind === "fixed" ? 1 : creation.maxDepth;
    if (names.length > depth) {
      return refusal(
        "invalid",
        `${path} would be ${names.length} levels below ${queue.path}, which creates queues only ${depth} deep`,
      );
    }
    for (const [at, name] of names.entries()) {
      if (!isQueueName(name))
        return refusal("invalid", `"${name}" cannot name a queue; a name holds no spaces or stars`);
      const settings = templateFor(queue.spec, queue.spec.autoCreate ?? creation, name, at === names.length - 1);
      queue = new Queue({ ...settings, path: `${queue.path}.${name}`, created: true }, queue);
    }
    return queue;
  }

  /** The largest part of any partition that a leaf is guaranteed. Where the cluster's size would decide, all of it. */
  fractionOf(leaf: Queue): number {
    const isAttached = this.byPath.has(leaf.path);
    const fresh = leaf.lineage.filter((queue) => !this.byPath.has(queue.path)).map(({ spec }) => spec);
    const parts = [DEFAULT_PARTITION, ...Object.keys(leaf.spec.partitions)].map((label) => {
      const known = isAttached ? this.fractions.get(label) : undefined;
      const fractions =
        known ??
        guaranteedFractions({ ...this.config, queues: [...this.specs(), ...fresh.toReversed()] }, undefined, label);
      if (isAttached) this.fractions.set(label, fractions);
      return fractions.get(leaf.path) ?? 1;
    });
    // A created queue without a guarantee gets one when another falls idle, and must be able to hold jobs until then.
    return Math.max(...parts) || (leaf.spec.created ? 1 : 0);
  }

  specs(): QueueSpec[] {
    return Array.from(this.byPath.values(), ({ spec }) => spec);
  }

  /**
   * A `fixed` parent's guarantee goes to its children in order, so those that are idle step back behind those with jobs.
   * Returns whether any did.
   */
  putIdleLast(parent: Queue): boolean {
    const created = [...parent.children].filter(({ spec }) => spec.created);
    const idle = created
      .slice(
        0,
        Math.max(
          0,
          created.findLastIndex(({ counts }) => counts.jobs > 0),
        ),
      )
      .filter(({ counts }) => counts.jobs === 0);
    for (const queue of idle) {
      this.detach(queue);
      this.attach(queue);
    }
    return idle.length > 0;
  }

  private refuseCreation(leaf: Queue): Refusal | undefined {
    const parent = leaf.lineage.find((queue) => this.byPath.has(queue.path));
    const creation = parent?.spec.autoCreate;
    if (!parent || !creation) return undefined;
    if (parent.children.size >= creation.maxQueues) {
      return refusal(
        "limit",
        `${parent.path} has ${parent.children.size} of the ${creation.maxQueues} queues that it may have; use one of them, or raise maxQueues`,
      );
    }
    if (creation.kind !== "fixed" || !creation.refuseWhenFull) return undefined;
    const amounts = amountsOf(parent.spec.capacity);
    const isAbsolute = Object.keys(amounts).length > 0;
    if (!isAbsolute && Object.keys(amountsOf(leaf.spec.capacity)).length > 0) return undefined;
    const capacities = [...parent.children, leaf].map(({ spec }) => spec.capacity);
    if (whileCapacityLasts(isAbsolute ? amounts : { memory: 1 }, capacities).at(-1) !== NOTHING) return undefined;
    return refusal(
      "limit",
      `the ${parent.children.size} queues of ${parent.path} take all its capacity, and it refuses more; lower its template's capacity`,
    );
  }

  /** A queue that a user has had created never takes a name away from one that the operator listed. */
  private named(name: string, wanted: (queue: Queue) => boolean): Queue[] {
    const queues = this.byName.get(name)?.filter(wanted) ?? [];
    return queues.some(({ spec }) => !spec.created) ? queues.filter(({ spec }) => !spec.created) : queues;
  }

  /** A path may start at the root, below it, or at a parent whose name is unique. */
  private pathOf(written: string): string {
    const [first = "", ...rest] = written.split(".");
    if (first === "root") return written;
    const [parent, other] = this.byPath.has(`root.${first}`) ? [] : this.named(first, (queue) => !queue.isLeaf);
    return parent && !other ? [parent.path, ...rest].join(".") : `root.${written}`;
  }

  private leaves(): Queue[] {
    return [...this.byPath.values()].filter((queue) => queue.isLeaf);
  }
}

function templateFor(owner: QueueSettings, creation: AutoCreation, name: string, isLeaf: boolean): QueueSettings {
  const named = ownValue(creation.named, name);
  const fitting = named && !named.autoCreate === isLeaf ? named : undefined;
  if (isLeaf) return { ...(fitting ?? creation.leaf), autoCreate: undefined };
  const settings = fitting ?? creation.parent ?? inheritedFrom(owner);
  return {
    ...settings,
    autoCreate: { ...(settings.autoCreate ?? { ...creation, named: {} }), maxDepth: creation.maxDepth - 1 },
  };
}

function list(queues: Queue[]): string {
  const paths = queues.slice(0, QUEUES_NAMED_IN_A_REFUSAL).map(({ path }) => path);
  return paths.join(", ") + (queues.length > paths.length ? ` and ${queues.length - paths.length} more` : "");
}
