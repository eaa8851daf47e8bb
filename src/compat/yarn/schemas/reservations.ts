import { bool, int32, int64, message, text } from "../encoding/protobuf.ts";
import { Priority, Resource } from "./records.ts";

const Nothing = message({});
const ReservationId = message({ id: [1, int64], clusterTimestamp: [2, int64] });
const Stage = message({ resource: [1, Resource], count: [2, int32], gang: [3, int32], durationMs: [4, int64] });

export const ReservationDefinition = message({
  requests: [1, message({ stages: [1, Stage, "list"], interpreter: [2, int32] })],
  arrival: [2, int64],
  deadline: [3, int64],
  name: [4, text],
  recurrence: [5, text],
  priority: [6, Priority],
});

const ReservationState = message({
  definition: [1, ReservationDefinition],
  allocations: [2, message({ startAt: [1, int64], endAt: [2, int64], resource: [3, Resource] }), "list"],
  startAt: [3, int64],
  endAt: [4, int64],
  user: [5, text],
  hasGangs: [6, bool],
  acceptedAt: [7, int64],
  id: [8, ReservationId],
});

const Listing = message({
  queue: [1, text],
  /** As text, where the other calls have the two numbers. */
  id: [3, text],
  startTime: [4, int64],
  endTime: [5, int64],
  withAllocations: [6, bool],
});

/** The client protocol's reservation calls. */
export const RESERVATIONS = {
  getNewReservation: [Nothing, message({ id: [1, ReservationId] })],
  submitReservation: [
    message({ queue: [1, text], definition: [2, ReservationDefinition], id: [3, ReservationId] }),
    Nothing,
  ],
  updateReservation: [message({ definition: [1, ReservationDefinition], id: [2, ReservationId] }), Nothing],
  deleteReservation: [message({ id: [1, ReservationId] }), Nothing],
  listReservations: [Listing, message({ reservations: [1, ReservationState, "list"] })],
} as const;
