import { includes, insert, type Ranges, union } from "../../../../src/model/ranges.ts";
import type { Parts } from "../../state/parts.ts";

const TASKS_A_PAGE = 128;
/** The page of the tasks that were added all at once. */
const REST = "rest";

/** A saved set of ordinals, in pages, so that adding one writes a bounded number of bytes however scattered they are. */
export class TaskSet {
  private readonly parts: Parts;
  private readonly prefix: string;

  constructor(parts: Parts, prefix: string) {
    this.parts = parts;
    this.prefix = prefix;
  }

  has(task: number): boolean {
    return includes(this.page(pageOf(task)), task) || includes(this.page(REST), task);
  }

  all(): Ranges {
    return union(this.parts.under<Ranges>(this.prefix).flatMap(([, ranges]) => ranges));
  }

  add(task: number): void {
    const page = this.page(pageOf(task));
    insert(page, task);
    this.parts.save(this.prefix + pageOf(task), page);
  }

  addAll(tasks: Ranges): void {
    if (tasks.length > 0) this.parts.save(this.prefix + REST, union(this.page(REST), tasks));
  }

  clear(): void {
    this.parts.eraseAll(this.prefix);
  }

  private page(name: number | string): Ranges {
    return this.parts.get<Ranges>(this.prefix + name) ?? [];
  }
}

function pageOf(task: number): number {
  return Math.floor(task / TASKS_A_PAGE);
}
