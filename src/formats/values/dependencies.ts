import { HeddleError } from "../../model/errors.ts";
import { LARGEST_JOB_ID } from "../../model/ids.ts";
import type { Dependency } from "../../model/job.ts";

const CONDITIONS = new Map<string, Dependency["on"]>([
  ["success", "success"],
  ["ok", "success"],
  ["afterok", "success"],
  ["failure", "failure"],
  ["notok", "failure"],
  ["afternotok", "failure"],
  ["any", "any"],
  ["afterany", "any"],
]);

/** Reads `12`, `failure:12`, `any:12:13`, and lists of them with commas. */
export function parseDependencies(written: string | number): Dependency[] {
  return String(written)
    .split(",")
    .flatMap((part) => {
      const words = part.trim().toLowerCase().split(":");
      const on = CONDITIONS.get(words[0] ?? "");
      const ids = on ? words.slice(1) : words;
      if (ids.length === 0 || ids.some((id) => !/^[1-9]\d*$/.test(id) || Number(id) > LARGEST_JOB_ID)) {
        throw new HeddleError("invalid", `"${part}" is not a dependency; write ID, success:ID, failure:ID or any:ID`);
      }
      return ids.map((id) => ({ job: Number(id), on: on ?? "success" }));
    });
}
