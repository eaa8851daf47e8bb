import { type Command, Option } from "commander";
import type { WrittenReservation } from "../../client/reservations.ts";
import { splitList } from "../../formats/queue-file/acl.ts";
import { parseDurationMs } from "../../formats/values/duration.ts";
import { parseAmount, parseResources, splitPairs } from "../../formats/values/resources.ts";
import { parseFutureMs } from "../../formats/values/time.ts";
import { HeddleError } from "../../model/errors.ts";
import { COMBINATIONS, type ReservationRequest } from "../../model/reservation.ts";
import type { Resources } from "../../model/resources.ts";
import { parsedBy, resourcesOption, wholeNumber } from "./options.ts";

type Stage = WrittenReservation["stages"][number];

export interface RequestFlags extends Pick<WrittenReservation, "name" | "combine" | "users"> {
  resources?: Resources;
  count?: number;
  gang?: number;
  duration?: number;
  stage?: Stage[];
  start?: number;
  deadline?: number;
  every?: number;
}

export function withRequestOptions(command: Command): Command {
  const time = parsedBy((text) => parseFutureMs(text, Date.now()));
  const stages = (text: string, earlier: Stage[] = []): Stage[] => [...earlier, parsedBy(parseStage)(text)];
  return command
    .addOption(resourcesOption("what each container needs, as in memory=4Gi,vcores=2"))
    .option("-n, --count <n>", "how many containers (default: 1)", wholeNumber(1, 1_000_000))
    .option("--gang <n>", "how many of them must run at the same time (default: all)", wholeNumber(1, 1_000_000))
    .option("--duration <duration>", "how long each runs", parsedBy(parseDurationMs))
    .addOption(
      new Option("--stage <list>", "one of several stages, as in vcores=2,count=8,gang=4,duration=1h; repeat it")
        .argParser(stages)
        .conflicts(["resources", "count", "gang", "duration"]),
    )
    .addOption(new Option("--combine <how>", "how the stages combine (default: all)").choices(COMBINATIONS))
    .option("--start <time>", "the earliest start: 10m from now, 22:00, or 2030-01-31T14:00 (default: now)", time)
    .option("--deadline <time>", "when all must be over (default: it must start at --start)", time)
    .option("--every <duration>", "recur with this period, which must divide a week", parsedBy(parseDurationMs))
    .option("--name <name>", "a name to use in place of its id")
    .option("--users <names>", "who else may submit jobs to it, with commas between; * is everyone", splitList);
}

/** The flags laid over an earlier request, if there is one. */
export function requestOf(flags: RequestFlags, command: Command, earlier?: ReservationRequest): WrittenReservation {
  const { name, combine, users, start: startAt, deadline: deadlineAt, every: periodMs } = flags;
  const given = Object.entries({ name, combine, users, startAt, deadlineAt, periodMs }).filter(
    ([, value]) => value !== undefined,
  );
  return { ...earlier, ...Object.fromEntries(given), stages: flags.stage ?? stagesOf(flags, command, earlier) };
}

function stagesOf(flags: RequestFlags, command: Command, earlier: ReservationRequest | undefined): Stage[] {
  if (earlier && (flags.resources ?? flags.count ?? flags.gang ?? flags.duration) === undefined) return earlier.stages;
  const [only, second] = earlier?.stages ?? [];
  if (second) command.error("error: the reservation has several stages; give them all again with --stage");
  const { resources = only?.resources, count = only?.count, duration: durationMs = only?.durationMs } = flags;
  if (!resources || durationMs === undefined) {
    command.error("error: say what to book and for how long, as in --resources memory=64Gi,vcores=16 --duration 2h");
  }
  return [{ resources, count, durationMs, gang: flags.gang ?? (only?.gang === only?.count ? undefined : only?.gang) }];
}

function parseStage(text: string): Stage {
  const { count, gang, duration, ...resources } = Object.fromEntries(splitPairs(text));
  if (duration === undefined) throw new HeddleError("invalid", "a stage needs a duration, as in vcores=2,duration=1h");
  return {
    resources: parseResources(resources),
    count: count === undefined ? undefined : parseAmount("count", count),
    gang: gang === undefined ? undefined : parseAmount("gang", gang),
    durationMs: parseDurationMs(duration),
  };
}
