import { Option } from "commander";
import { parseDurationMs } from "../../formats/values/duration.ts";
import { parsedBy } from "./options.ts";

export function historyRetentionOption(): Option {
  const description = "how long finished jobs are kept (default: 90d)";
  return new Option("--history-retention <duration>", description).argParser(parsedBy(parseDurationMs));
}
