import fc from "fast-check";
import { expect, test } from "vitest";
import { DEFAULT_RESERVATION_SETTINGS } from "../../src/model/preemption-settings.ts";
import { faultOf } from "../../src/model/reservation.ts";
import { admit } from "../../src/scheduling/reservations/admission.ts";
import { replan } from "../../src/scheduling/reservations/replanning.ts";
import { stepsOf } from "../../src/scheduling/reservations/timeline.ts";

const MINUTE = 60_000;
const YEAR = 365 * 24 * 60;
const stage = (cores, minutes, more = {}) => ({
  resources: { vcores: cores },
  count: 1,
  gang: 1,
  durationMs: minutes * MINUTE,
  ...more,
});

/** A plan of 10 cores. Times are in minutes. */
function planOf(limits = {}) {
  const plan = {
    capacity: { vcores: 10 },
    uncounted: [],
    limits: { ...DEFAULT_RESERVATION_SETTINGS, ...limits },
    bookings: [],
  };
  const book = (from, to, stages, { user = "ana", combine = "all", every = undefined } = {}) => {
    const request = {
      startAt: from * MINUTE,
      deadlineAt: to * MINUTE,
      stages,
      combine,
      periodMs: every && every * MINUTE,
    };
    const outcome = admit({ plan, user, request, now: 0 });
    if (!outcome.slots) return outcome;
    plan.bookings.push({ id: plan.bookings.length + 1, user, acceptedAt: 0, request, slots: outcome.slots });
    return outcome.slots.map(({ startAt, endAt, resources }) => [startAt / MINUTE, endAt / MINUTE, resources.vcores]);
  };
  return { plan, book };
}

test.each([
  [
    "all",
    [
      [0, 5, 4],
      [20, 28, 8],
    ],
  ],
  ["any", [[0, 5, 4]]],
  [
    "order",
    [
      [0, 5, 4],
      [20, 28, 8],
    ],
  ],
  [
    "order-no-gap",
    [
      [15, 20, 4],
      [20, 28, 8],
    ],
  ],
])("stages combined as %s go round what is booked", (combine, slots) => {
  const { book } = planOf();
  book(6, 20, [stage(5, 14)]);
  expect(book(0, 60, [stage(4, 5), stage(8, 8)], { combine })).toEqual(slots);
});

test("gangs that do not fit at once are booked in waves", () => {
  expect(planOf().book(0, 60, [stage(2, 10, { count: 10, gang: 2 })])).toEqual([
    [0, 10, 8],
    [10, 20, 8],
    [20, 30, 4],
  ]);
});

test("a refusal gives the earliest window that fits, or says that none can", () => {
  const { book } = planOf();
  book(0, 30, [stage(8, 30)]);
  expect(book(0, 20, [stage(4, 10)])).toEqual({
    reason: expect.stringMatching(/no free capacity .* 1970-01-01T00:30:00Z to 1970-01-01T00:40:00Z/),
    earliest: { startAt: 30 * MINUTE, endAt: 40 * MINUTE },
  });
  expect(book(0, 20, [stage(11, 10)])).toEqual({
    reason: "it needs vcores=11 at once, but the queue is guaranteed 10",
  });
});

test("a recurring reservation clashes with one that is years away, and the other way round", () => {
  const { book } = planOf();
  book(5 * YEAR + 10, 5 * YEAR + 20, [stage(8, 10)]);
  expect(book(5, 60, [stage(4, 10)], { every: 60 })).toEqual([[20, 30, 4]]);
  expect(book(9 * YEAR + 15, 10 * YEAR, [stage(8, 10)])).toEqual([[9 * YEAR + 30, 9 * YEAR + 40, 8]]);
  expect(book(0, 9 * YEAR, [stage(8, 51)]).reason).toMatch(/no later window fits/);
});

test("the number of steps does not grow with the length of time", () => {
  const pieces = [{ startAt: 0, endAt: 10_000, periodMs: MINUTE, amount: [1] }];
  const steps = (minutes) => stepsOf(pieces, [0], 0, minutes * MINUTE, MINUTE).length;
  expect(steps(10 * YEAR)).toBe(steps(10));
});

test("a user's share is limited at once and on average, and another user's is not touched", () => {
  const { book } = planOf({ instantaneousShare: 0.5, averageShare: 0.25, windowMs: 60 * MINUTE });
  expect(book(0, 30, [stage(6, 10)]).reason).toMatch(/one user may book 5/);
  expect(book(0, 30, [stage(5, 30)])).toEqual([[0, 30, 5]]);
  expect(book(30, 50, [stage(5, 10)])).toMatchObject({
    reason: /past one user's share/,
    earliest: { startAt: 60 * MINUTE },
  });
  expect(book(0, 30, [stage(5, 30)], { user: "bo" })).toEqual([[0, 30, 5]]);
});

test("replanning moves or drops the newest, leaves the far future, and restores when capacity returns", () => {
  const { plan, book } = planOf();
  for (const [from, to] of [
    [10, 20],
    [10, 20],
    [10, 40],
    [500, 510],
    [500, 510],
  ])
    book(from, to, [stage(3, 10)]);
  const shrunk = { ...plan, capacity: { vcores: 4 } };
  expect(replan({ plan: shrunk, dropped: [], now: 0, lookAheadMs: 60 * MINUTE })).toEqual({
    repairs: [
      { id: 3, slots: [expect.objectContaining({ startAt: 20 * MINUTE })], note: expect.stringMatching(/^moved/) },
      { id: 2, note: expect.stringMatching(/^dropped: the queue's guarantee fell to vcores=4, but 6 was booked/) },
    ],
    lookAgainAt: 440 * MINUTE,
  });
  const [dropped] = plan.bookings.splice(1, 1);
  const { repairs } = replan({ plan, dropped: [dropped], now: 15 * MINUTE, lookAheadMs: 0 });
  expect(repairs).toEqual([{ id: 2, slots: dropped.slots, note: expect.stringMatching(/^restored/) }]);
});

test.each([
  [{ stages: [stage(1, 10, { count: 3, gang: 2 })] }, /not a multiple/],
  [{ deadlineAt: 5 * MINUTE }, /take 10m/],
  [{ periodMs: 11 * MINUTE }, /divides a week/],
  [{ periodMs: 5 * MINUTE }, /longer than its period/],
  [{ startAt: -20 * MINUTE }, /has passed/],
])("a request that makes no sense is refused: %#", (change, fault) => {
  expect(faultOf({ stages: [stage(1, 10)], combine: "all", ...change }, 0)).toMatch(fault);
});

const whole = (min, max) => fc.integer({ min, max });
const requests = fc.record({
  user: fc.constantFrom("ana", "bo"),
  from: whole(0, 300),
  length: whole(5, 120),
  every: fc.constantFrom(undefined, undefined, 20, 30, 60),
  combine: fc.constantFrom("all", "any", "order", "order-no-gap"),
  stages: fc.array(fc.tuple(whole(1, 3), whole(1, 12), whole(1, 3), whole(1, 2)), { minLength: 1, maxLength: 3 }),
});

test("no admitted plan passes its capacity or a user's limit, and every stage lies in its window, in its order", () => {
  let admitted = 0;
  const property = fc.property(
    fc.array(requests, { minLength: 5, maxLength: 16 }),
    whole(4, 10),
    whole(1, 10),
    (list, atOnce, mean) => {
      const { plan, book } = planOf({
        instantaneousShare: atOnce / 10,
        averageShare: mean / 10,
        windowMs: 45 * MINUTE,
      });
      for (const { user, from, length, every, combine, stages } of list) {
        const written = stages.map(([cores, minutes, gangs, gang]) =>
          stage(cores, minutes, { count: gangs * gang, gang }),
        );
        book(from, from + Math.min(length, every ?? length), written, { user, combine, every });
      }
      admitted += plan.bookings.length;
      for (const booking of plan.bookings) checkStages(booking);
      const [ana, bo] = ["ana", "bo"].map((user) => loadBySecond(plan.bookings.filter((one) => one.user === user)));
      expect(
        peak(
          ana.map((cores, at) => cores + bo[at]),
          1,
        ),
      ).toBeLessThanOrEqual(10);
      for (const load of [ana, bo]) {
        expect(peak(load, 1)).toBeLessThanOrEqual(atOnce);
        expect(peak(load, 45 * 60)).toBeLessThanOrEqual(mean + 1e-6);
      }
    },
  );
  fc.assert(property, { seed: 9, numRuns: 60 });
  expect(admitted).toBeGreaterThan(150);
});

function loadBySecond(bookings) {
  const load = new Int32Array(700 * 60);
  for (const { slots, request } of bookings) {
    for (const { startAt, endAt, resources } of slots) {
      for (let shift = 0; shift < load.length * 1000; shift += request.periodMs ?? Infinity) {
        for (let second = (startAt + shift) / 1000; second < (endAt + shift) / 1000; second++)
          load[second] += resources.vcores;
      }
    }
  }
  return load;
}

/** The highest mean over any `length` entries. */
function peak(load, length) {
  let [sum, most] = [0, 0];
  for (let at = 0; at < load.length; at++) {
    sum += load[at] - (load[at - length] ?? 0);
    most = Math.max(most, sum);
  }
  return most / length;
}

function checkStages({ slots, request: { startAt, deadlineAt, stages, combine } }) {
  const booked = stages.map((_, index) => slots.filter((slot) => slot.stage === index));
  expect(booked.filter((waves) => waves.length > 0)).toHaveLength(combine === "any" ? 1 : stages.length);
  for (const [index, waves] of booked.entries()) {
    if (waves.length === 0) continue;
    const { resources, count, gang, durationMs } = stages[index];
    expect(waves.reduce((sum, wave) => sum + wave.resources.vcores, 0)).toBe(resources.vcores * count);
    for (const wave of waves) {
      expect(wave.resources.vcores % (resources.vcores * gang)).toBe(0);
      expect([wave.startAt >= startAt, wave.endAt <= deadlineAt, wave.endAt - wave.startAt]).toEqual([
        true,
        true,
        durationMs,
      ]);
    }
    const gapMs = index > 0 ? waves[0].startAt - booked[index - 1].at(-1)?.endAt : 0;
    if (combine === "order") expect(gapMs).toBeGreaterThanOrEqual(0);
    if (combine === "order-no-gap") expect(gapMs).toBe(0);
  }
}
