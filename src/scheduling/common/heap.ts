/** A binary heap, least first. */
export class Heap<T> {
  private readonly items: T[] = [];
  private readonly compare: (a: T, b: T) => number;

  constructor(compare: (a: T, b: T) => number) {
    this.compare = compare;
  }

  get size(): number {
    return this.items.length;
  }

  peek(): T | undefined {
    return this.items[0];
  }

  push(item: T): void {
    const { items } = this;
    let at = items.length;
    for (; at > 0 && this.compare(item, items[(at - 1) >> 1] as T) < 0; at = (at - 1) >> 1) {
      items[at] = items[(at - 1) >> 1] as T;
    }
    items[at] = item;
  }

  pop(): T | undefined {
    const { items } = this;
    const [least, last] = [items[0], items.pop()];
    if (last === undefined || items.length === 0) return least;
    let at = 0;
    for (let child = 1; child < items.length; at = child, child = 2 * at + 1) {
      if (child + 1 < items.length && this.compare(items[child + 1] as T, items[child] as T) < 0) child++;
      if (this.compare(items[child] as T, last) >= 0) break;
      items[at] = items[child] as T;
    }
    items[at] = last;
    return least;
  }
}
