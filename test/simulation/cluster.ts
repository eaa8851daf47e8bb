import { compute } from "../../actors/computations.ts";
import { actorSystem } from "../../actors/create-actors.ts";
import { Agent } from "../../src/agent/agent.ts";
import type { Runner } from "../../src/agent/reconciler/runner.ts";
import { HeddleError, isRefusal, type Refusal } from "../../src/model/errors.ts";
import type { JobId, NodeName } from "../../src/model/ids.ts";
import type { JobSpec } from "../../src/model/job.ts";
import type { Resources } from "../../src/model/resources.ts";
import type { HistoryEntry, JobView, Submission } from "../../src/protocol/jobs.ts";
import { Layout, type Peer, type ShardName, Subjects } from "../../src/protocol/layout.ts";
import type { Method, Request, Result } from "../../src/protocol/messages.ts";
import type { CreateActors, Effects, ShardActors } from "../../src/runtime/actor.ts";
import { Caller } from "../../src/runtime/calls/caller.ts";
import { HISTORY_JOURNAL, readHistoryRecord } from "../../src/runtime/journals/archive.ts";
import {
  DEFAULT_THRESHOLDS,
  DEFAULT_TIMINGS,
  type Log,
  type Pool,
  type Thresholds,
  type Timings,
} from "../../src/runtime/ports.ts";
import { ShardHost } from "../../src/runtime/shards/shard-host.ts";
import { Random } from "../../src/simulator/clock/random.ts";
import { VirtualClock } from "../../src/simulator/clock/virtual-clock.ts";
import { SimulatedMachine, type Witness } from "./machine.ts";
import { Network } from "./network.ts";
import { SimulatedProcess } from "./process.ts";

const START = Date.UTC(2030, 0, 1);

export interface SimulationSettings {
  seed?: number;
  shardCount?: number;
  timings?: Partial<Timings>;
  thresholds?: Partial<Thresholds>;
  log?: Log;
}

/** The production actors, runtime and agents on a virtual clock. Only the ports and the machines are simulated. */
export class SimulatedCluster {
  readonly clock = new VirtualClock(START);
  readonly random: Random;
  readonly network: Network;
  readonly layout: Layout;
  readonly timings: Timings;
  readonly thresholds: Thresholds;
  readonly caller: Caller;
  readonly witnesses: Witness[] = [];
  readonly managers = new Map<string, SimulatedProcess>();
  readonly agents = new Map<NodeName, SimulatedProcess>();
  readonly machines = new Map<NodeName, SimulatedMachine>();
  /** The actors of each shard's latest owner. */
  readonly actors = new Map<ShardName, ShardActors>();
  /** How far ahead the clock of each new manager or machine is. */
  skewOfNext = (): number => 0;
  /** Sees the actors of a shard's new owner before they handle anything. */
  onTakeover = (_effects: Effects, _actors: ShardActors): void => {};
  /** What each new agent runs its containers with. */
  runnerFor = (machine: SimulatedMachine, _agent: SimulatedProcess): Runner => machine;
  private readonly machineSkews = new Map<NodeName, number>();
  private readonly subjects = new Subjects("simulated");
  private readonly log: Log;
  private readonly finished = new Map<JobId, JobView>();
  private historyRead = 0;
  private starts = 0;

  constructor({ seed = 1, shardCount = 2, timings, thresholds, log }: SimulationSettings = {}) {
    this.random = new Random(seed);
    this.network = new Network(this.clock, this.random);
    this.layout = new Layout({ shardCount, createdAt: START, incarnation: 0 });
    this.timings = { ...DEFAULT_TIMINGS, ...timings };
    this.thresholds = { ...DEFAULT_THRESHOLDS, ...thresholds };
    this.log = log ?? { info() {}, warn() {}, error: failOnError };
    const gateway = new SimulatedProcess(this.clock);
    this.caller = new Caller("gateway", gateway, this.network.busFor(gateway), this.subjects);
  }

  /** Kills any manager of that name first. One that is `alone` takes every shard at once. */
  startManager(name: string, alone = false): void {
    const process = this.restart(this.managers, name);
    process.skewMs = this.skewOfNext();
    const pool: Pool = {
      compute: (computation, input) => ({
        // biome-ignore lint/suspicious/noThenProperty: it stands in for a promise on the virtual clock
        then: (done) =>
          process.after(this.random.between(0, 10 * this.network.faultRates.longestDelayMs), () =>
            done(compute(computation, input)),
          ),
      }),
    };
    const { network, layout, timings, thresholds, log } = this;
    const world = {
      clock: process,
      bus: network.busFor(process),
      journals: network.journalsFor(process),
      pool,
      timings,
      thresholds,
      log,
    };
    const identity = { host: `${name}/${++this.starts}`, manager: name, eligible: layout.shards, alone };
    const createActors: CreateActors = (effects, saved) => {
      const actors = actorSystem.createActors(effects, saved);
      this.actors.set(effects.shard, actors);
      this.onTakeover(effects, actors);
      return actors;
    };
    new ShardHost(world, layout, this.subjects, identity, { ...actorSystem, createActors });
  }

  addNode(name: NodeName, capacity: Resources): SimulatedMachine {
    const skewMs = this.skewOfNext();
    const clock = skewMs === 0 ? this.clock : Object.assign(new SimulatedProcess(this.clock), { skewMs });
    this.machineSkews.set(name, skewMs);
    const machine = new SimulatedMachine(name, capacity, clock, this.witnesses);
    this.machines.set(name, machine);
    this.startAgent(machine);
    return machine;
  }

  /** Kills the machine's agent first, if it has one. */
  startAgent(machine: SimulatedMachine): void {
    const { name, incarnation, capacity, software } = machine;
    const process = this.restart(this.agents, name);
    process.skewMs = this.machineSkews.get(name) ?? 0;
    machine.deliver = (event) => process.run(event);
    new Agent({
      name,
      machine: { kind: "machine", incarnation, host: name, capacity, capabilities: software },
      clock: process,
      bus: this.network.busFor(process),
      subjects: this.subjects,
      heartbeatMs: this.timings.heartbeatMs,
      runner: this.runnerFor(machine, process),
      memory: machine,
      calls: {},
      admitted: () => {
        for (const witness of this.witnesses) witness.agentAdmitted?.(machine, process);
      },
      failed: (cause) => this.log.error({ name }, cause),
    });
  }

  /** Runs the clock until the answer comes, and throws a refusal. Not for use inside an event. */
  ask<M extends Method>(target: Peer, method: M, request: Request<M>): Result<M> {
    const answers: (Result<M> | Refusal)[] = [];
    this.caller.call(target, method, request, (answer) => answers.push(answer));
    this.clock.run(Number.POSITIVE_INFINITY, () => answers.length > 0);
    const answer = answers[0] as Result<M> | Refusal;
    if (isRefusal(answer)) throw new HeddleError(answer.refused, answer.message);
    return answer;
  }

  /** Submits as a client does: again with the same key for as long as the cluster is unavailable. */
  submit(user: string, spec: JobSpec, done: (answer: Result<"job.submit"> | Refusal) => void): void {
    const key = `key-${++this.starts}`;
    const submission: Submission = { user, spec, key, fingerprint: key, keepKeyMs: 86_400_000 };
    const send = (): void =>
      this.caller.call(this.layout.submissionShard(user, key), "job.submit", submission, (answer) => {
        if (isRefusal(answer) && answer.refused === "unavailable") this.clock.after(200, send);
        else done(answer);
      });
    send();
  }

  /** The jobs in the history journal. */
  finishedJobs(): ReadonlyMap<JobId, JobView> {
    for (const entry of this.history(this.historyRead))
      if (entry.kind === "job") this.finished.set(entry.job.id, entry.job);
    this.historyRead = this.network.journal(HISTORY_JOURNAL).records.length;
    return this.finished;
  }

  history(fromRecord = 0): HistoryEntry[] {
    const records = this.network.journal(HISTORY_JOURNAL).records.slice(fromRecord);
    return records.flatMap(({ bytes }) => readHistoryRecord(bytes));
  }

  private restart(processes: Map<string, SimulatedProcess>, name: string): SimulatedProcess {
    processes.get(name)?.kill();
    const process = new SimulatedProcess(this.clock);
    processes.set(name, process);
    return process;
  }
}

function failOnError(details: object, message: string): never {
  throw new Error(`${message}: ${JSON.stringify(details)}`);
}
