// Fetches the clients, then runs the tests in a network namespace that has only loopback. Arguments go to vitest.
import { spawnSync } from "node:child_process";
import { isolated } from "../../dist/bench/peers/isolation.js";
import { yarnClasses } from "../../dist/bench/peers/yarn.js";
import { findNatsServer } from "../../dist/src/deploy/processes/nats-server.js";
import { CLIENTS } from "./fetch.mjs";

for (const fetchClient of Object.values(CLIENTS)) await fetchClient();
await yarnClasses();
const env = { ...process.env, HEDDLE_NATS_SERVER: (await findNatsServer(console.error)).path };
const vitest = ["run", "--config", "test/interop/vitest.config.ts", ...process.argv.slice(2)];
const { status, error } = spawnSync(...isolated("node_modules/.bin/vitest", vitest), { env, stdio: "inherit" });
if (error) console.error(`cannot run unshare (${error.message}); install util-linux`);
process.exitCode = status ?? 1;
