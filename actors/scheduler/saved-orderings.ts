import type { SavedRecords } from "../../src/model/orderings/ordering.ts";
import { type Effects, savedUnder } from "../../src/runtime/actor.ts";
import type { RunningOrdering } from "../../src/scheduling/pending/running-ordering.ts";

/** A takeover forgets at most the changes of this long. In return no grant waits for their write. */
const SAVE_DELAY_MS = 5000;

/** Saves what the orderings remember, such as the users' recent use, which no report could rebuild. */
export class SavedOrderings {
  private readonly effects: Effects;
  private readonly all: SavedRecords[];
  private isDue = false;

  constructor(effects: Effects, orderings: Iterable<RunningOrdering>, saved: ReadonlyMap<string, unknown>) {
    this.effects = effects;
    this.all = [...orderings].flatMap(({ ranker }) => ranker.saved ?? []);
    for (const one of this.all) {
      for (const [key, record] of savedUnder(saved, one.prefix)) one.restore(key, record, effects.now);
    }
  }

  saveSoon(): void {
    if (this.isDue || this.all.every(({ unsaved }) => unsaved.size === 0)) return;
    this.isDue = true;
    this.effects.setTimer("save-orderings", this.effects.now + SAVE_DELAY_MS, () => this.save());
  }

  private save(): void {
    for (const { prefix, records, unsaved } of this.all) {
      for (const key of unsaved) {
        const record = records.get(key);
        if (record) this.effects.save(prefix + key, record);
        else this.effects.erase(prefix + key);
      }
      unsaved.clear();
    }
    this.isDue = false;
  }
}
