import type { Command } from "commander";
import { note } from "../../deploy/io/notes.ts";
import { formatDuration } from "../../model/duration.ts";
import { formatTime } from "../../model/reservation.ts";
import { formatResources, type Resources } from "../../model/resources.ts";
import type { ReservationView } from "../../protocol/reservations.ts";
import { planOverTime } from "../../scheduling/reservations/overview.ts";
import { clientCommand, clientOf } from "../parsing/options.ts";
import { requestOf, withRequestOptions } from "../parsing/reservation-options.ts";
import { report } from "../printing/report.ts";
import { table } from "../printing/table.ts";

const NAMED = ["<reservation>", "its id or name"] as const;
const EXAMPLE = `
Example:
  heddle reservations create --queue ml --resources gpu=8 --start 22:00 --duration 6h --name nightly
  heddle run --reservation nightly --resources gpu=8 -- ./train.sh`;

export function register(program: Command): void {
  const reservations = program.command("reservations").description("book resources ahead of time");
  withRequestOptions(clientCommand(reservations, "create", "book resources, and print the reservation's id"))
    .option("-q, --queue <name>", "a reservable queue (default: the only one)")
    .option("--as <user>", "book for this user (administrators only)")
    .addHelpText("after", EXAMPLE)
    .action(async (options, command: Command) => {
      const made = await clientOf(command).reservations.create(
        { ...requestOf(options, command), queue: options.queue },
        options.as,
      );
      report(options.json, made, ({ id }) => String(id));
      if (!options.json) note(summary(made));
    });
  registerList(reservations);
  withRequestOptions(
    clientCommand(reservations, "update", "change a reservation; if that is refused, it stays as it was"),
  )
    .argument(...NAMED)
    .action(async (name: string, options, command: Command) => {
      const client = clientOf(command).reservations;
      const { id, request } = await client.get(name);
      report(options.json, await client.update(id, requestOf(options, command, request)), summary);
    });
  clientCommand(reservations, "delete", "give a reservation up; its jobs go on as ordinary jobs of its queue")
    .argument(...NAMED)
    .action(async (name: string, { json }, command: Command) => {
      report(json, await clientOf(command).reservations.delete(name), ({ id }) => `deleted reservation ${id}`);
    });
  clientCommand(reservations, "plan", "show what is booked in a queue over the next week")
    .argument("<queue>", "a reservable queue")
    .action(async (queue: string, { json }, command: Command) => {
      report(json, await clientOf(command).reservations.plan(queue), ({ capacity, steps }) => {
        const rows = steps.map(({ startAt, endAt, booked, isSummary }) => [
          ...[startAt, endAt].map(formatTime),
          `${isSummary ? "recurring, at most " : ""}${formatResources(booked) || "nothing"}`,
        ]);
        return `capacity ${formatResources(capacity)}\n${table([["FROM", "TO", "BOOKED"], ...rows])}`;
      });
    });
}

function registerList(reservations: Command): void {
  // `list` is the default, so it also answers a bare `heddle reservations`.
  const list = clientCommand(reservations.createCommand(), "list", "list the reservations")
    .option("-q, --queue <name>", "only this queue's")
    .option("--user <name>", "only this user's")
    .action(async ({ json, queue, user }, command: Command) => {
      report(json, await clientOf(command).reservations.list({ queue, user }), (listed) =>
        table([
          ["ID", "NAME", "USER", "QUEUE", "STATE", "START", "FOR", "EVERY", "PEAK", "NOTE"],
          ...listed.reservations.map(row),
        ]),
      );
    });
  reservations.addCommand(list.copyInheritedSettings(reservations), { isDefault: true });
}

function row(view: ReservationView): (string | number)[] {
  const { id, user, queue, state, startAt, endAt, request, note = "" } = view;
  const every = request.periodMs === undefined ? "" : formatDuration(request.periodMs);
  return [
    id,
    request.name ?? request.label ?? "",
    user,
    queue,
    state,
    formatTime(startAt),
    formatDuration(endAt - startAt),
    every,
    peakOf(view),
    note,
  ];
}

function summary(view: ReservationView): string {
  const { id, queue, startAt, endAt, request } = view;
  const every = request.periodMs === undefined ? "" : `, every ${formatDuration(request.periodMs)}`;
  return `reservation ${id} has ${peakOf(view)} in ${queue} from ${formatTime(startAt)} to ${formatTime(endAt)}${every}`;
}

function peakOf(view: ReservationView): string {
  const peak: Resources = {};
  for (const { booked } of planOverTime([view], view.startAt, view.endAt)) {
    for (const [name, amount] of Object.entries(booked)) peak[name] = Math.max(peak[name] ?? 0, amount);
  }
  return formatResources(peak);
}
