import { readFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as delay } from "node:timers/promises";
import { chromium } from "playwright-core";
import { signInLink } from "../src/gateway/auth/sign-in-code.ts";
import { simulatedCommand } from "../test/simulation/machine.ts";
import { secondsOf } from "./figures.ts";
import { withFleet } from "./fleet.ts";
import { cpuSecondsOf, show, showTarget } from "./measure.ts";

const NODES = 5000;
const JOBS = 10_000;
const WATCH_SECONDS = 20;
const PAGES = {
  Queues: "Who borrows from whom",
  Jobs: "Older",
  Nodes: "5,000 of 5,000 nodes",
  Overview: "Recent events",
};

async function busyPart(pid: number): Promise<number> {
  const before = cpuSecondsOf(pid);
  await delay(WATCH_SECONDS * 1000);
  return (cpuSecondsOf(pid) - before) / WATCH_SECONDS;
}

/** What an open page takes of a core in the manager is the most that it can take from the scheduler. */
export function run(): Promise<void> {
  return withFleet(NODES, async ({ client, processes: { manager = 0 }, home }) => {
    for (let submitted = 0; submitted < JOBS; submitted += 100) {
      await Promise.all(
        Array.from({ length: 100 }, () => client.submit({ command: simulatedCommand(3_600_000), count: 3 })),
      );
    }
    await delay(10_000);
    const closed = await busyPart(manager);
    show("no console", `the manager takes ${(100 * closed).toFixed(1)}% of a core`);
    const { url, token } = JSON.parse(readFileSync(join(home, "client.json"), "utf8"));
    const browser = await chromium.launch({ executablePath: process.env.CHROMIUM ?? "/usr/bin/chromium" });
    try {
      const page = await browser.newPage();
      await page.goto(signInLink(url, token));
      await page.getByText(PAGES.Overview).waitFor();
      for (const [name, text] of Object.entries(PAGES)) {
        const seconds = await secondsOf(async () => {
          await page.locator("nav a", { hasText: name }).click();
          await page.locator("main :is(h2, a)", { hasText: text }).first().waitFor();
        });
        show(name, `shown ${Math.round(1000 * seconds)} ms after the click`);
        showTarget("percent of a core added", 100 * ((await busyPart(manager)) - closed), "at most", 5);
      }
    } finally {
      await browser.close();
    }
  });
}
