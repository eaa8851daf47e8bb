import type { JSX } from "preact";
import { useContext } from "preact/hooks";
import type { Pulse } from "../../api/pulse.ts";
import { withQuery } from "../data/api.ts";
import { LiveContext } from "../data/live.ts";
import { Badge, Card, Empty, Heading, Loading } from "../parts/basics.tsx";
import { TimeChart } from "../parts/charts.tsx";
import { amount, clock, count, resources } from "../parts/format.ts";
import { href } from "../parts/router.ts";

function Figure({ label, value, to }: { label: string; value: string; to: string }): JSX.Element {
  return (
    <a class="card" href={to}>
      <span class="quiet">{label}</span>
      <strong>{value}</strong>
    </a>
  );
}

function Charts({ samples }: Pulse): JSX.Element {
  const { total = {}, used = {}, pending = {} } = samples.at(-1) ?? {};
  const chart = ([name, limit]: [string, number]): JSX.Element => (
    <Card key={name} title={name} aside={`${amount(name, used[name] ?? 0)} of ${amount(name, limit)} in use`}>
      <TimeChart
        label={`${name} in use over time`}
        points={samples.map((one) => ({ at: one.at, value: one.used[name] ?? 0, limit: one.total[name] ?? 0 }))}
      />
    </Card>
  );
  return (
    <div class="columns">
      {Object.entries(total).map(chart)}
      <Card title="Waiting work" aside={Object.values(pending).some(Boolean) ? resources(pending) : "nothing waits"}>
        <TimeChart
          label="vcores waited for over time"
          points={samples.map((one) => ({ at: one.at, value: one.pending.vcores ?? 0 }))}
        />
      </Card>
    </div>
  );
}

function TroubledNodes({ nodes }: Pulse): JSX.Element {
  if (nodes.count === 0) {
    return (
      <Empty title="No node has joined">
        Start one with <code>heddle agent</code>.
      </Empty>
    );
  }
  if (nodes.troubled.length === 0) return <Empty title="Every node takes work" />;
  return (
    <ul class="events">
      {nodes.troubled.map(({ name, state, reason }) => (
        <li key={name}>
          <span>
            <Badge state={state} />
          </span>
          <span>
            <a href={href("nodes", name)}>{name}</a> <span class="quiet">{reason}</span>
          </span>
        </li>
      ))}
    </ul>
  );
}

function Events({ events }: Pulse): JSX.Element {
  if (events.length === 0)
    return <Empty title="Nothing has happened yet">Jobs and changes of nodes appear here.</Empty>;
  return (
    <ul class="events">
      {events.map(({ at, job, node, text }) => (
        <li key={`${at} ${job ?? node} ${text}`}>
          <span class="quiet">{clock(at)}</span>
          <span>
            {job === undefined ? (
              <a href={href("nodes", node ?? "")}>{node}</a>
            ) : (
              <a href={href("jobs", job)}>Job {job}</a>
            )}{" "}
            {text}
          </span>
        </li>
      ))}
    </ul>
  );
}

export function OverviewPage(): JSX.Element {
  const { pulse } = useContext(LiveContext);
  if (!pulse) return <Loading />;
  const { jobs, containers, nodes } = pulse;
  return (
    <>
      <Heading title="Overview" />
      <div class="figures">
        <Figure label="Jobs running" value={count(jobs.running)} to={withQuery(href("jobs"), { state: "running" })} />
        <Figure label="Jobs waiting" value={count(jobs.pending)} to={withQuery(href("jobs"), { state: "pending" })} />
        <Figure label="Tasks running" value={count(containers)} to={href("queues")} />
        <Figure label="Nodes ready" value={`${count(nodes.ready)} / ${count(nodes.count)}`} to={href("nodes")} />
      </div>
      <Charts {...pulse} />
      <div class="columns">
        <Card title="Nodes that need a look">
          <TroubledNodes {...pulse} />
        </Card>
        <Card title="Recent events">
          <Events {...pulse} />
        </Card>
      </div>
    </>
  );
}
