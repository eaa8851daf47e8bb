import fc from "fast-check";
import { expect, test } from "vitest";
import { ClusterState } from "../../src/scheduling/cluster-state.ts";

const amounts = fc.record({ memory: fc.integer({ min: 1, max: 70_000 }), vcores: fc.nat(40), gpu: fc.nat(2) });

test("the index finds a node exactly when a scan would", () => {
  const agrees = (capacities, resources) => {
    const state = new ClusterState();
    for (const [at, capacity] of capacities.entries()) {
      state.setNode(`node-${at}`, { incarnation: "", capacity, unclaimed: {}, open: true });
    }
    state.setDemand(
      { id: 1, user: "ana", queue: "root.default", submittedAt: 0 },
      [{ id: 0, resources, count: 50 }],
      0,
    );
    let granted = 0;
    for (let placements = state.nextPlacements(); placements; placements = state.nextPlacements())
      state.grant(++granted, placements[0]);
    const timesIn = (capacity) =>
      Math.min(
        ...Object.entries(resources).map(([name, amount]) => (amount ? Math.floor(capacity[name] / amount) : 50)),
      );
    expect(granted).toBe(
      Math.min(
        50,
        capacities.reduce((sum, capacity) => sum + timesIn(capacity), 0),
      ),
    );
  };
  fc.assert(fc.property(fc.array(amounts, { maxLength: 30 }), amounts, agrees), { seed: 1, numRuns: 300 });
});
