import { test } from "vitest";
import { rigOf, SUITES } from "../kernel/checks.mjs";
import { withoutCgroups } from "../support/cgroups.ts";
import { heddleHome } from "../support/heddle.ts";

for (const { name, flags, checks, needsCgroups } of SUITES.filter((suite) => !suite.onlyInGuest)) {
  test(`${name}: ${Object.keys(checks).join("; ")}`, async ({ skip }) => {
    if (needsCgroups && withoutCgroups) skip(withoutCgroups);
    const heddle = heddleHome();
    await heddle.up(...flags(heddle.directory));
    const rig = rigOf(heddle.client(), heddle.directory);
    for (const check of Object.values(checks)) await check(rig);
  });
}
