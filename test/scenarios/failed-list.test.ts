import { expect, test } from "vitest";
import { packEntry } from "../../src/protocol/stored-values.ts";
import { LARGEST_RECORD_BYTES } from "../../src/runtime/ports.ts";
import { simulatedCommand } from "../simulation/machine.ts";
import { simulate } from "../support/simulate.ts";

const ODD = Array.from({ length: 40 }, (_, at) => 2 * at + 1).join();

/** Odd tasks fail, and the first runs long after the others. */
function alternating(file) {
  const sim = simulate({ nodes: ["memory=64Gi,vcores=64"] });
  sim.cluster.witnesses.push({
    started({ launch }) {
      const index = Number(launch.env.HEDDLE_TASK_INDEX);
      launch.command = simulatedCommand(index === 0 ? 30_000 : 100, { exitCode: index % 2 });
    },
  });
  const id = sim.submit({ count: 80, ...file });
  sim.advance(10);
  return { sim, id };
}

test("all failed tasks are known while the job runs, and its record in the history has them", () => {
  const { sim, id } = alternating();
  const { job } = sim.cluster.ask(sim.cluster.layout.jobShard(id), "job.details", { id });
  expect(job).toMatchObject({ state: "running", groups: [{ failed: ODD }] });
  sim.advance(30);
  expect(sim.job(id)).toMatchObject({ state: "failed", groups: [{ failed: ODD }] });
});

test("a list that a record could not hold beside the job's specification is cut, and marked for the gateway", () => {
  const env = Object.fromEntries(Array.from({ length: 8 }, (_, at) => [`LARGE_${at}`, "x".repeat(100_000)]));
  const { sim, id } = alternating({ env });
  sim.advance(30);
  const entry = sim.cluster.history().find(({ job }) => job?.id === id);
  expect(entry.job.groups[0].failed).toMatch(/^1,3,.*,\.\.\.$/);
  expect(packEntry(entry).length).toBeLessThan(LARGEST_RECORD_BYTES);
});
