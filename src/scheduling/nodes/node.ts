import { DEFAULT_RACK } from "../../model/constraints.ts";
import type { ContainerId, NodeName } from "../../model/ids.ts";
import { type Vector, zero } from "../../model/resource-vector.ts";
import type { Beneficiary, NodeOffer } from "../../protocol/scheduling-terms.ts";
import type { Shape } from "../common/shapes.ts";
import type { Cell } from "./node-index.ts";
import type { Partition } from "./partition.ts";

/** What a node knows of a container on it. */
export interface Occupant {
  readonly id: ContainerId;
  readonly shape: Shape;
  readonly opportunistic: boolean;
  readonly isMaster: boolean;
  /** When its time limit runs out. Infinite if it has none. */
  readonly endsBy: number;
  readonly reclaimedFor: Beneficiary | undefined;
  /** Its index in its node's `containers`. */
  slot: number;
}

/** The scheduler's record of a machine. It lasts while the node is offered or any container names it. `Nodes` writes it. */
export class Node {
  readonly name: NodeName;
  partition: Partition;
  /** Capacity less its guaranteed containers and firm claims. It can be negative. */
  readonly free: Vector = zero();
  isOpen = false;
  incarnation = "";
  /** Where the node index has it. */
  cell: Cell | undefined;
  slot = 0;
  /** For the container watcher's own use. */
  row = -1;
  /** The guaranteed ones, in no order. */
  readonly containers: Occupant[] = [];
  /** What a hold needs of it. That is still part of `free`, since a hold gives way to some work. */
  held: Vector | undefined;
  /** What firm claims have taken out of `free`. */
  readonly kept: Vector = zero();
  offer: NodeOffer | undefined;
  capacity: Vector = zero();
  rack = DEFAULT_RACK;
  /** How many of its containers are being preempted. */
  reclaiming = 0;
  /** In the order granted. */
  opportunistic: Occupant[] = [];

  constructor(name: NodeName, partition: Partition) {
    this.name = name;
    this.partition = partition;
  }

  get host(): string {
    return this.offer?.host ?? this.name;
  }
}
