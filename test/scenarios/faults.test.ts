import { expect, onTestFinished, test, vi } from "vitest";
import { Submissions } from "../../actors/application/submissions.ts";
import { runOrdeal } from "../../actors/simulation/ordeal.ts";

const seeds = (first, count) => Array.from({ length: count }, (_, at) => first + at);

function failuresOf(range, tamper) {
  return range.flatMap((seed) => {
    try {
      runOrdeal(seed, tamper);
      return [];
    } catch (error) {
      return [`seed ${seed}: ${error.message}`];
    }
  });
}

test.each([1, 51, 101, 151])("under faults, every rule holds for 50 seeds from %i", { timeout: 240_000 }, (first) => {
  expect(failuresOf(seeds(first, 50))).toEqual([]);
});

test("a seed replays the same run", () => {
  const history = () => JSON.stringify(runOrdeal(7).history());
  expect(history()).toBe(history());
});

/** The first seed's complaint, if any of them has one. */
function firstFailure(tamper) {
  for (const seed of seeds(1, 200)) for (const failure of failuresOf([seed], tamper)) return failure;
  return "none";
}

test("the simulation notices a journal that does not fence", () => {
  const unfence = ({ network }) => {
    const append = network.append.bind(network);
    network.append = (name, bytes) => append(name, bytes, undefined);
  };
  expect(firstFailure(unfence)).toMatch(/twice|two jobs|again|runs on|never|without a cause|nobody submitted/);
});

test("the simulation notices a repeated submission that is not recognised", () => {
  const { submit } = Submissions.prototype;
  let calls = 0;
  const spy = vi.spyOn(Submissions.prototype, "submit").mockImplementation(function (submission, reply) {
    submit.call(this, { ...submission, key: String(++calls) }, reply);
  });
  onTestFinished(() => spy.mockRestore());
  expect(firstFailure()).toMatch(/became two jobs/);
});

test.each([581, 1187, 1551, 7372, 7679, 9263])("seed %i, which once broke a rule, holds", (seed) => {
  expect(() => runOrdeal(seed)).not.toThrow();
});
