import { chownSync } from "node:fs";
import type { Allocation, Launch } from "../../protocol/container.ts";
import type { DeviceAllocator } from "../devices/device-allocator.ts";
import { type Account, Accounts, switchesUsers } from "../host/accounts.ts";
import { freePorts } from "../host/free-ports.ts";
import { NodeFault } from "../host/node-fault.ts";
import { runCommand } from "../host/system.ts";
import { Fetcher } from "../inputs/fetcher.ts";
import { Inputs, type InputsParts } from "../inputs/inputs.ts";
import type { Isolation } from "../isolation/isolation.ts";
import type { Limits } from "../isolation/process-set.ts";
import { type CompletedLaunch, completeLaunch, loginVariables } from "../launch/node-environment.ts";
import type { LogPlace } from "../logs/logs.ts";
import { ShortPaths } from "./short-paths.ts";

const MKFIFO_MS = 30_000;

/** A container on its way to its start. */
export interface Preparation {
  allocation: Allocation;
  launch: Launch;
  work: string;
  gpus: string[];
  cached: string[];
  /** Who to become, if not the agent's user. */
  account?: Account;
  ports?: Record<string, number>;
  abort?: AbortController;
  paused?: boolean;
  /** Of a task with input files. Its time counts from then, since getting them is part of its work. */
  startedAt?: number;
  fetcher?: Fetcher;
}

export interface PreparerParts extends InputsParts {
  isolation: Isolation;
  devices: DeviceAllocator;
}

/** The slow steps before a start: the account, input files, ports and the input's pipe. Most tasks need none. */
export class Preparer {
  readonly inputs: Inputs;
  readonly shortPaths: ShortPaths;
  private readonly parts: PreparerParts;
  private readonly accounts: Accounts | undefined;
  private readonly ownDefaults: Record<string, string>;

  constructor(parts: PreparerParts) {
    this.parts = parts;
    this.inputs = new Inputs(parts);
    this.shortPaths = new ShortPaths(parts.directories.work, parts.secret);
    this.accounts = switchesUsers(parts.settings) ? new Accounts(parts.settings) : undefined;
    this.ownDefaults = this.defaultsFor(undefined);
  }

  isNeeded({ files, ports, stdin }: Launch): boolean {
    return Boolean(this.accounts || files?.length || ports?.length || stdin === "piped");
  }

  async prepare(preparation: Preparation, pipe: string, signal: AbortSignal): Promise<void> {
    const { launch, work } = preparation;
    const found = await this.accounts?.of(launch.user);
    const account = found?.uid === 0 ? undefined : found;
    preparation.account = account;
    signal.throwIfAborted();
    if (launch.files?.length) await this.deliverInputs(preparation, signal);
    if (account) chownSync(work, account.uid, account.gid);
    if (launch.stdin === "piped") {
      const { failure } = await runCommand(["mkfifo", pipe], MKFIFO_MS);
      if (failure) throw new NodeFault(`mkfifo ${failure}`);
    }
    const ports = launch.ports?.length ? freePorts(launch.ports.length) : [];
    for (const [at, name] of launch.ports?.entries() ?? [])
      preparation.ports = { ...preparation.ports, [name]: ports[at] ?? 0 };
  }

  /** The launch with what only the node knows filled in. */
  complete({ allocation, launch, work, gpus, account, ports }: Preparation, logs: LogPlace): CompletedLaunch {
    return completeLaunch(launch, {
      container: allocation.id,
      defaults: account ? this.defaultsFor(account) : this.ownDefaults,
      work,
      temporary: this.shortPaths.of(work),
      logDirectory: launch.logDirectory ? logs.prefix.slice(0, -1) : undefined,
      gpus: this.parts.devices.hasGpus ? gpus : undefined,
      ports,
    });
  }

  tryFetcher(limits: Limits, timeoutMs: number): Promise<string | undefined> {
    const { isolation, settings } = this.parts;
    const setup = { user: "", urlSchemes: settings.urlSchemes ?? {} };
    return new Fetcher({ setup, limits, parent: isolation.parent }).trial(timeoutMs);
  }

  private defaultsFor(account: Account | undefined): Record<string, string> {
    return { ...loginVariables(account), ...this.parts.settings.taskEnv };
  }

  private async deliverInputs(preparation: Preparation, signal: AbortSignal): Promise<void> {
    const { isolation, settings } = this.parts;
    const { allocation, launch, account, work, cached } = preparation;
    const fetcher = new Fetcher({
      setup: { user: launch.user, account, urlSchemes: settings.urlSchemes ?? {} },
      limits: isolation.limitsOf(allocation),
      parent: isolation.parent,
    });
    preparation.fetcher = fetcher;
    signal.addEventListener("abort", () => void fetcher.close());
    try {
      await this.inputs.deliver({ job: allocation.job, launch, account, directory: work, cached, fetcher, signal });
    } finally {
      await fetcher.close();
    }
  }
}
