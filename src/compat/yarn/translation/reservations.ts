// YARN's reservation calls, as its REST and RPC forms share them. A reservation's number is Heddle's id.
import { createHash, randomUUID } from "node:crypto";
import type { ClusterAccess } from "../../../gateway/cluster/cluster-access.ts";
import { HeddleError } from "../../../model/errors.ts";
import type { Principal } from "../../../model/job.ts";
import type { ReservationId, ReservationRequest } from "../../../model/reservation.ts";
import type { Resources } from "../../../model/resources.ts";
import type { ReservationView } from "../../../protocol/reservations.ts";
import { slotsFrom, spanOf } from "../../../scheduling/reservations/occurrences.ts";
import { type PlanStep, planOverTime } from "../../../scheduling/reservations/overview.ts";

/** The ways to combine a reservation's stages, indexed by YARN's number for each. */
const INTERPRETERS = ["any", "all", "order", "order-no-gap"] as const;
const MOST_STAGES = 32;

/** YARN's ReservationDefinition. */
export interface Definition {
  name?: string;
  arrival?: number;
  deadline?: number;
  interpreter?: number;
  /** A period in milliseconds, as text. */
  recurrence?: string;
  priority?: number;
  stages: { resources: Resources; count?: number; gang?: number; durationMs?: number }[];
}

export interface Listing {
  queue?: string;
  id?: ReservationId;
  /** A negative time is no bound. */
  startTime?: number;
  endTime?: number;
}

export function reservationIdOf(
  { layout }: ClusterAccess,
  { id = 0, clusterTimestamp }: { id?: number; clusterTimestamp?: number } = {},
): ReservationId {
  if (id > 0 && clusterTimestamp === layout.record.createdAt) return id;
  throw new HeddleError(
    "invalid",
    "this cluster did not give out that reservation id; ask it for a new reservation first",
  );
}

export function reservationIdIn(cluster: ClusterAccess, text: string): ReservationId {
  const [, timestamp, id] = /^reservation_(\d{1,15})_(\d{1,15})$/.exec(text) ?? [];
  if (!id) throw new HeddleError("invalid", `${text.slice(0, 100)} is not the id of a reservation`);
  return reservationIdOf(cluster, { id: Number(id), clusterTimestamp: Number(timestamp) });
}

function requestOf(definition: Definition | undefined): ReservationRequest {
  if (!definition) throw new HeddleError("invalid", "the reservation's definition is missing");
  const { name, arrival, deadline, interpreter = 1, recurrence = "0", priority, stages } = definition;
  const combine = INTERPRETERS[interpreter];
  if (!combine) throw new HeddleError("invalid", `${interpreter} is not a request interpreter; give 0 to 3`);
  if (!/^\d{0,15}$/.test(recurrence))
    throw new HeddleError("invalid", "the recurrence expression is not a period in milliseconds");
  if (stages.length > MOST_STAGES)
    throw new HeddleError("invalid", `a reservation has at most ${MOST_STAGES} requests`);
  return {
    // YARN's names need not be unique, and whoever knows a reservation's id may use it.
    label: name?.slice(0, 256),
    users: ["*"],
    combine,
    priority,
    periodMs: Number(recurrence) || undefined,
    startAt: arrival === undefined ? undefined : Math.max(0, arrival),
    deadlineAt: deadline ?? 0,
    stages: stages.map(({ resources, count = 1, gang = 1, durationMs = 0 }) => ({
      resources,
      count,
      gang,
      durationMs,
    })),
  };
}

export function definitionOf({ request, endAt }: ReservationView): Required<Definition> {
  const { name, label, startAt = 0, deadlineAt = endAt, combine, periodMs = 0, priority = 0, stages } = request;
  const timing = { arrival: startAt, deadline: deadlineAt, recurrence: String(periodMs) };
  return { name: label ?? name ?? "", ...timing, interpreter: INTERPRETERS.indexOf(combine), priority, stages };
}

/** The resources that the reservation books over time. For a recurring one, those of its first occurrence. */
export function allocationsOf(view: ReservationView): PlanStep[] {
  const { startAt, endAt } = spanOf(view.slots);
  return planOverTime([view], startAt, endAt).filter(({ booked }) =>
    Object.values(booked).some((amount) => amount > 0),
  );
}

/** The same definition under the same id is a repeat, and succeeds again. */
export async function submitReservation(
  { caller }: ClusterAccess,
  by: Principal,
  { id, queue, definition }: { id: ReservationId; queue?: string; definition?: Definition },
): Promise<void> {
  if (!queue) throw new HeddleError("invalid", "the queue is missing; name a reservable one");
  const request = requestOf(definition);
  const key = createHash("sha256")
    .update(JSON.stringify([id, request]))
    .digest("base64");
  await caller.ask("control", "reservation.create", { id, queue, user: by.user, by, key, request });
}

export async function updateReservation(
  { caller }: ClusterAccess,
  by: Principal,
  id: ReservationId,
  definition?: Definition,
): Promise<void> {
  await caller.ask("control", "reservation.update", {
    name: String(id),
    by,
    key: randomUUID(),
    request: requestOf(definition),
  });
}

export async function listReservations(
  { caller }: ClusterAccess,
  by: Principal,
  listing: Listing,
): Promise<ReservationView[]> {
  const { queue, id, startTime = 0, endTime = -1 } = listing;
  if (!queue) throw new HeddleError("invalid", "the queue is missing; name a reservable one");
  const { reservations } = await caller.ask("control", "reservations.list", { queue, by });
  const overlaps = (one: ReservationView): boolean =>
    slotsFrom(one, startTime).some(({ startAt }) => endTime < 0 || startAt <= endTime);
  return reservations.filter((one) => !one.withdrawn && (id === undefined ? overlaps(one) : one.id === id));
}
