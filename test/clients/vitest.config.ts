import { defineConfig } from "vitest/config";

export default defineConfig({
  test: {
    include: ["test/clients/*.client.ts"],
    globalSetup: ["test/support/global-setup.ts"],
    testTimeout: 600_000,
    expect: { poll: { timeout: 120_000, interval: 100 } },
  },
});
