import { packLinkFrame, readFrame } from "../../src/protocol/frames.ts";
import { bucketOf, Subjects } from "../../src/protocol/layout.ts";
import type { SimulatedCluster } from "../simulation/cluster.ts";
import { SimulatedProcess } from "../simulation/process.ts";
import type { ExecutionJudge } from "./execution-judge.ts";

/** Each brings about one fault, and its end. It returns how long that takes. */
type Fault = (cluster: SimulatedCluster, judge: ExecutionJudge) => number;

function managerFault(act: (cluster: SimulatedCluster, name: string, ms: number) => void): Fault {
  return (cluster) => {
    const ms = cluster.random.between(0, 4 * cluster.timings.takeoverMs);
    act(cluster, cluster.random.pick([...cluster.managers.keys()]), ms);
    return ms;
  };
}

/** An agent suffers one at a time, and rests between them, so that only a `long` one can get its node given up. */
function agentFault(act: (cluster: SimulatedCluster, name: string, ms: number) => void, long = false): Fault {
  return (cluster, judge) => {
    const { random, clock, timings } = cluster;
    const name = random.pick([...cluster.agents.keys()]);
    const busyUntil = troubled.get(cluster) ?? new Map<string, number>();
    troubled.set(cluster, busyUntil);
    if (clock.now() < (busyUntil.get(name) ?? 0)) return 0;
    const ms = long ? timings.nodeLossMs * random.between(1, 2) : random.between(0, timings.nodeLossMs / 6);
    busyUntil.set(name, clock.now() + ms + timings.nodeLossMs / 2);
    if (long) judge.expectedLost.add(name);
    act(cluster, name, ms);
    return ms;
  };
}
const troubled = new WeakMap<SimulatedCluster, Map<string, number>>();

/** It may last longer than the time-out of a node, and must still lose none. */
function networkFault(kind: "outages" | "fullDisks"): Fault {
  return ({ random, network, clock, timings }) => {
    const ms = random.chance(0.2) ? 1.2 * timings.nodeLossMs : random.between(0, 5000);
    network[kind]++;
    clock.after(ms, () => network[kind]--);
    return ms;
  };
}

function isolate(cluster: SimulatedCluster, process: { isolated: boolean } | undefined, ms: number): void {
  if (!process) return;
  process.isolated = true;
  cluster.clock.after(ms, () => {
    process.isolated = false;
  });
}

function killAgent(cluster: SimulatedCluster, name: string, ms: number): void {
  const machine = cluster.machines.get(name);
  cluster.agents.get(name)?.kill();
  if (machine) cluster.clock.after(ms, () => cluster.startAgent(machine));
}

/** A machine with credentials of its own claims, in a frame under its own subject, to be a later start of another's agent. */
const impersonation: Fault = ({ random, agents, network, clock, layout }) => {
  const victim = random.pick([...agents.keys()]);
  const names = Array.from({ length: 100 }, (_, number) => `impostor-${number}`);
  const impostor = names.find((name) => layout.nodeShard(name) === layout.nodeShard(victim)) ?? "";
  const subjects = new Subjects("simulated");
  const bus = network.busFor(new SimulatedProcess(clock));
  const stopListening = bus.subscribe(subjects.agentLink(bucketOf(victim), victim), (bytes) => {
    stopListening();
    const frame = readFrame(bytes);
    if (frame?.kind !== "link") return;
    const forged = { ...frame, epoch: frame.epoch + 1000, sequence: undefined, body: undefined };
    bus.publish(subjects.agentLink(bucketOf(impostor), impostor), packLinkFrame(forged, frame.cluster, frame.instance));
  });
  return 0;
};

export const FAULTS: Fault[] = [
  managerFault((cluster, name, ms) => {
    cluster.managers.get(name)?.kill();
    cluster.clock.after(ms, () => cluster.startManager(name));
  }),
  managerFault((cluster, name, ms) => cluster.managers.get(name)?.pause(ms)),
  managerFault((cluster, name, ms) => isolate(cluster, cluster.managers.get(name), ms)),
  managerFault((cluster, name, ms) => {
    const manager = cluster.managers.get(name);
    if (manager) manager.estranged = true;
    cluster.clock.after(ms, () => Object.assign(manager ?? {}, { estranged: false }));
  }),
  managerFault((cluster, name) => {
    const manager = cluster.managers.get(name);
    if (manager) manager.skewMs += cluster.random.between(-60_000, 60_000);
  }),
  networkFault("outages"),
  networkFault("fullDisks"),
  impersonation,
  agentFault(killAgent),
  agentFault((cluster, name, ms) => cluster.agents.get(name)?.pause(ms)),
  agentFault((cluster, name, ms) => {
    killAgent(cluster, name, ms);
    cluster.machines.get(name)?.reboot();
  }),
  agentFault((cluster, name, ms) => isolate(cluster, cluster.agents.get(name), ms), true),
];
