/**
 * Finds the fullest or the emptiest node that fits a container, in a few bit operations, whatever the number of nodes.
 *
 * Free amounts are rounded down to one of 30 levels. Nodes lie in a grid of cells, with a row for each level of free
 * vcores and a column for each level of free memory, and bit masks say which rows and cells have any. A search masks off
 * the levels that are too low and takes the lowest or highest bit. Only a node on the same level as the request may still
 * be too small, so a few are probed before a higher cell is tried. There is one grid for each combination of levels of the
 * other resources. Invariant: every open node is in exactly one index, in the cell of its present free capacity.
 */

import { fits, MEMORY, VCORES, type Vector, zero } from "../../model/resource-vector.ts";
import type { Shape } from "../common/shapes.ts";
import type { Node } from "./node.ts";

/** Levels fit the bits of a small integer. */
const TOP_LEVEL = 29;
const MEMORY_STEP_MIB = 512;
/** How many nodes of a cell that may or may not fit are tried before a cell that is sure to. */
const PROBES = 4;
const EVERY_NODE = 2 ** 30;
const NOTHING = zero();

/** Exact up to 8, then two levels for each doubling. Never falls as the amount grows. */
function levelOf(amount: number): number {
  if (amount < 8) return amount > 0 ? Math.floor(amount) : 0;
  if (amount >= 2 ** 14) return TOP_LEVEL;
  const bits = 31 - Math.clz32(amount);
  return 2 * bits + 2 + ((amount >> (bits - 1)) & 1);
}

function lowestBit(mask: number): number {
  return 31 - Math.clz32(mask & -mask);
}

function highestBit(mask: number): number {
  return 31 - Math.clz32(mask);
}

/** The nodes whose free capacity lies on the same levels. */
export interface Cell {
  grid: Grid;
  row: number;
  column: number;
  nodes: Node[];
  /** No node here has more free. A search that finds none that fits makes them exact. */
  mostMemory: number;
  mostVcores: number;
}

export type NodeTest = (node: Node) => boolean;

/** Nodes with like amounts of the other resources free, by free vcores (rows) and memory (columns). */
class Grid {
  readonly index: NodeIndex;
  /** The level of each dimension beyond memory and vcores. */
  readonly levels: number[];
  readonly spare: number;
  readonly cells: (Cell | undefined)[] = new Array((TOP_LEVEL + 1) << 5).fill(undefined);
  /** A bit for each row, and in each row for each column, that holds a node. */
  rows = 0;
  readonly columns = new Int32Array(TOP_LEVEL + 1);

  constructor(index: NodeIndex, levels: number[]) {
    this.index = index;
    this.levels = levels;
    this.spare = levels.reduce((sum, level) => sum + level, 0);
  }

  isFor(free: Vector): boolean {
    if (free.length !== this.levels.length + VCORES + 1) return false;
    for (let at = VCORES + 1; at < free.length; at++) {
      if (levelOf(free[at] ?? 0) !== this.levels[at - VCORES - 1]) return false;
    }
    return true;
  }

  mayHold(wanted: Vector): boolean {
    for (let at = VCORES + 1; at < wanted.length; at++) {
      if (levelOf(wanted[at] ?? 0) > (this.levels[at - VCORES - 1] ?? 0)) return false;
    }
    return true;
  }
}

/** Takes the node out of whichever index holds it. */
export function removeFromIndex(node: Node): void {
  const { cell } = node;
  if (!cell) return;
  node.cell = undefined;
  const last = cell.nodes.pop();
  if (last && last !== node) {
    cell.nodes[node.slot] = last;
    last.slot = node.slot;
  }
  if (cell.nodes.length > 0) return;
  const { grid, row, column } = cell;
  grid.columns[row] = (grid.columns[row] ?? 0) & ~(1 << column);
  if (grid.columns[row] === 0) grid.rows &= ~(1 << row);
}

function searchCell(cell: Cell, wanted: Vector, probes: number, accepts: NodeTest | undefined): Node | undefined {
  if ((wanted[MEMORY] ?? 0) > cell.mostMemory || (wanted[VCORES] ?? 0) > cell.mostVcores) return undefined;
  const { nodes } = cell;
  let mostMemory = 0;
  let mostVcores = 0;
  for (let at = nodes.length - 1; at >= 0; at--) {
    if (at < nodes.length - probes) return undefined;
    const node = nodes[at] as Node;
    if (fits(wanted, node.free) && (!accepts || accepts(node))) return node;
    mostMemory = Math.max(mostMemory, node.free[MEMORY] ?? 0);
    mostVcores = Math.max(mostVcores, node.free[VCORES] ?? 0);
  }
  cell.mostMemory = mostMemory;
  cell.mostVcores = mostVcores;
  return undefined;
}

export class NodeIndex {
  /** Rises whenever a node gains capacity, which voids what was known not to fit. */
  private generation = 0;
  /** Those with the least of the other resources first, so that GPUs stay free for work that needs them. */
  private readonly grids: Grid[] = [];
  private readonly gridsByKey = new Map<string, Grid>();
  private freeSum = zero();
  private freeSumGeneration = -1;

  /** Puts the node where its present free capacity belongs. */
  update(node: Node, gained: boolean): void {
    if (gained) this.generation++;
    const memory = node.free[MEMORY] ?? 0;
    const vcores = node.free[VCORES] ?? 0;
    const row = levelOf(vcores);
    const column = levelOf(memory / MEMORY_STEP_MIB);
    const grid = this.gridFor(node);
    const cell = grid.cells[(row << 5) | column] ?? { grid, row, column, nodes: [], mostMemory: 0, mostVcores: 0 };
    cell.mostMemory = Math.max(cell.mostMemory, memory);
    cell.mostVcores = Math.max(cell.mostVcores, vcores);
    if (node.cell === cell) return;
    removeFromIndex(node);
    grid.cells[(row << 5) | column] = cell;
    node.cell = cell;
    node.slot = cell.nodes.push(node) - 1;
    grid.rows |= 1 << row;
    grid.columns[row] = (grid.columns[row] ?? 0) | (1 << column);
  }

  /** Whether a search for the node's present free capacity would reach it. */
  isIndexedCorrectly(node: Node): boolean {
    const { cell, slot, free } = node;
    const memory = free[MEMORY] ?? 0;
    const vcores = free[VCORES] ?? 0;
    if (cell?.grid.index !== this || cell.nodes[slot] !== node || !cell.grid.isFor(free)) return false;
    const isOnItsLevels = cell.row === levelOf(vcores) && cell.column === levelOf(memory / MEMORY_STEP_MIB);
    return isOnItsLevels && memory <= cell.mostMemory && vcores <= cell.mostVcores;
  }

  /** False only if no node has this much free. It looks at no node. */
  mayFit(wanted: Vector): boolean {
    const rowMask = -1 << levelOf(wanted[VCORES] ?? 0);
    const columnMask = -1 << levelOf((wanted[MEMORY] ?? 0) / MEMORY_STEP_MIB);
    for (const grid of this.grids) {
      if (!grid.mayHold(wanted)) continue;
      for (let rows = grid.rows & rowMask; rows !== 0; rows &= rows - 1) {
        if (((grid.columns[lowestBit(rows)] ?? 0) & columnMask) !== 0) return true;
      }
    }
    return false;
  }

  /** Whether any node has the capacity. A no is remembered until one gains some. */
  hasNodeFor(shape: Shape): boolean {
    return this.choose(shape, false) !== undefined;
  }

  /** As `find`, remembering a failure. Do not use it while capacity is taken on trial. */
  choose(shape: Shape, emptiest: boolean): Node | undefined {
    if (shape.noFitGeneration === this.generation && shape.noFitIn === this) return undefined;
    const node = this.find(shape.counted, emptiest);
    if (node) return node;
    shape.noFitIn = this;
    shape.noFitGeneration = this.generation;
    return undefined;
  }

  find(wanted: Vector, emptiest: boolean, accepts?: NodeTest): Node | undefined {
    for (const grid of this.grids) {
      if (grid.rows === 0 || !grid.mayHold(wanted)) continue;
      const node =
        this.search(grid, wanted, emptiest, PROBES, accepts) ??
        this.search(grid, wanted, emptiest, EVERY_NODE, accepts);
      if (node) return node;
    }
    return undefined;
  }

  /** Up to `count` nodes that pass the test, those with the most free capacity first. */
  emptiest(count: number, accepts: NodeTest): Node[] {
    const found: Node[] = [];
    const collect: NodeTest = (node) => accepts(node) && found.push(node) >= count;
    this.grids.some((grid) => this.search(grid, NOTHING, true, EVERY_NODE, collect));
    return found;
  }

  /** Makes the next `freeAtMost` exact. */
  forgetFreeSum(): void {
    this.freeSumGeneration = -1;
  }

  /** No less than the nodes have free together. It is summed again only after a gain. */
  freeAtMost(): Vector {
    if (this.freeSumGeneration === this.generation) return this.freeSum;
    const sum = zero();
    this.emptiest(1, ({ free }) => {
      for (let at = 0; at < free.length; at++) sum[at] = (sum[at] ?? 0) + Math.max(0, free[at] ?? 0);
      return false;
    });
    this.freeSum = sum;
    this.freeSumGeneration = this.generation;
    return sum;
  }

  private search(grid: Grid, wanted: Vector, emptiest: boolean, probes: number, accepts?: NodeTest): Node | undefined {
    const columnMask = -1 << levelOf((wanted[MEMORY] ?? 0) / MEMORY_STEP_MIB);
    for (let rows = grid.rows & (-1 << levelOf(wanted[VCORES] ?? 0)); rows !== 0; ) {
      const row = emptiest ? highestBit(rows) : lowestBit(rows);
      rows ^= 1 << row;
      for (let columns = (grid.columns[row] ?? 0) & columnMask; columns !== 0; ) {
        const column = emptiest ? highestBit(columns) : lowestBit(columns);
        columns ^= 1 << column;
        const node = searchCell(grid.cells[(row << 5) | column] as Cell, wanted, probes, accepts);
        if (node) return node;
      }
    }
    return undefined;
  }

  private gridFor({ cell, free }: Node): Grid {
    if (cell?.grid.index === this && cell.grid.isFor(free)) return cell.grid;
    const levels = free.slice(VCORES + 1).map(levelOf);
    const key = levels.join();
    let grid = this.gridsByKey.get(key);
    if (!grid) {
      grid = new Grid(this, levels);
      this.gridsByKey.set(key, grid);
      this.grids.push(grid);
      this.grids.sort((a, b) => a.spare - b.spare || a.levels.length - b.levels.length);
    }
    return grid;
  }
}
