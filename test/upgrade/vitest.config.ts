import { defineConfig } from "vitest/config";

export default defineConfig({
  test: {
    include: ["test/upgrade/*.upgrade.ts"],
    globalSetup: ["test/support/global-setup.ts", "test/upgrade/release.mjs"],
    reporters: ["verbose"],
    testTimeout: 900_000,
    hookTimeout: 120_000,
    fileParallelism: false,
    expect: { poll: { timeout: 120_000, interval: 100 } },
  },
});
