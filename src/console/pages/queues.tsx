import type { JSX } from "preact";
import { useContext, useRef } from "preact/hooks";
import type { QueuesView } from "../../api/queues.ts";
import { leafName, parentPath } from "../../model/queue-config.ts";
import type { Resources } from "../../model/resources.ts";
import { withQuery } from "../data/api.ts";
import { PrincipalContext, useApi } from "../data/live.ts";
import { Await, Badge, Card, Empty, Heading, Legend, Table } from "../parts/basics.tsx";
import { Meter } from "../parts/charts.tsx";
import { amount, count, percent, resources, shareOf } from "../parts/format.ts";
import { href, type Place, setQuery } from "../parts/router.ts";

type Queue = QueuesView["queues"][number];

const MOST_LISTED = 30;
const KEYS = {
  used: "used",
  borrowed: "borrowed",
  pending: "pending",
  guarantee: "guaranteed",
  ideal: "ideal",
  beyond: "beyond the maximum",
};

/** A queue with reservations has children for its unreserved capacity and for jobs that wait for theirs. */
function isBookkeeping(path: string): boolean {
  return path.endsWith(")");
}

function Bar({ queue, name, total }: { queue: Queue; name: string; total: number }): JSX.Element {
  const of = (amounts: Resources | undefined): number => (amounts?.[name] ?? 0) / total;
  const [used, guaranteed] = [of(queue.used), of(queue.guaranteed)];
  const span = (style: string, from: number, to: number): JSX.Element | false =>
    Math.min(to, 1) - from > 1e-6 && (
      <span class={style} style={{ left: percent(from), width: percent(Math.min(to, 1) - from) }} />
    );
  const label = (["used", "pending", "guaranteed", "ideal", "maximum"] as const)
    .flatMap((field) => (queue[field] ? `${field} ${amount(name, queue[field][name] ?? 0)}` : []))
    .join(", ");
  return (
    <div class="bar" role="img" aria-label={label} title={label}>
      {span("beyond", of(queue.maximum), 1)}
      {span("used", 0, Math.min(used, guaranteed))}
      {span("borrowed", guaranteed, used)}
      {span("pending", used, used + of(queue.pending))}
      <span class="guarantee" style={{ left: percent(guaranteed) }} />
      {queue.ideal && <span class="ideal" style={{ left: percent(of(queue.ideal)) }} />}
    </div>
  );
}

/** Capacity is not traced to one lender: a borrower draws on the idle guarantees that are nearest in the tree. */
function Borrowing({ queues, name }: { queues: Queue[]; name: string }): JSX.Element {
  const excess = ({ used, guaranteed }: Queue): number => (used[name] ?? 0) - (guaranteed[name] ?? 0);
  const leaves = queues.filter(({ leaf, path }) => leaf && !isBookkeeping(path));
  const borrowers = leaves.filter((queue) => excess(queue) > 0.01).sort((a, b) => excess(b) - excess(a));
  const lendersOf = (borrower: Queue): string => {
    let scope = parentPath(borrower.path) ?? "root";
    while (scope !== "root" && queues.some((queue) => queue.path === scope && excess(queue) > 0))
      scope = parentPath(scope) ?? "root";
    const lenders = leaves
      .filter((queue) => queue.path.startsWith(`${scope}.`) && excess(queue) < -0.01)
      .sort((a, b) => excess(a) - excess(b));
    const named = lenders.slice(0, 3).map(({ path }) => path);
    return named.join(", ") + (lenders.length > 3 ? ` and ${lenders.length - 3} more` : "") || "unassigned capacity";
  };
  if (borrowers.length === 0) return <Empty title="Nobody borrows">Every queue is within its guarantee.</Empty>;
  const line = (queue: Queue): JSX.Element => (
    <p key={queue.path}>
      <strong>{queue.path}</strong> borrows {resources({ [name]: excess(queue) })} from {lendersOf(queue)}
    </p>
  );
  return <>{borrowers.slice(0, MOST_LISTED).map(line)}</>;
}

function Users({ queues }: QueuesView): JSX.Element {
  const users = queues
    .flatMap(({ path, users }) => users.map((user) => ({ path, ...user })))
    .filter(({ containers, pendingContainers }) => containers + pendingContainers > 0);
  if (users.length === 0) return <Empty title="No user has work here" />;
  users.sort((a, b) => b.containers - a.containers);
  return (
    <Table titles={["User", "Queue", "Of their limit", "Used"]}>
      {users.slice(0, MOST_LISTED).map(({ path, user, partition, used, limit }) => (
        <tr key={`${path} ${partition} ${user}`}>
          <td>{user}</td>
          <td>
            {isBookkeeping(path) ? parentPath(path) : path} {partition && `(${partition})`}
          </td>
          <td class="wide">
            <Meter part={shareOf(used, limit)} label={`${resources(used)} of ${resources(limit)}`} />
          </td>
          <td>{resources(used)}</td>
        </tr>
      ))}
    </Table>
  );
}

/** A large tree opens one branch at a time. */
function Tree({ queues, total, name, open }: QueuesView & { name: string; open: string }): JSX.Element {
  const isSmall = queues.length <= 100;
  const shown = queues.filter(
    ({ path }) => !isBookkeeping(path) && (isSmall || `${open}.`.startsWith(`${parentPath(path) ?? "root"}.`)),
  );
  const order = new Map(queues.map(({ path }, at) => [path, String(at).padStart(7, "0")]));
  const place = (path: string | undefined): string =>
    path === undefined ? "" : place(parentPath(path)) + order.get(path);
  const row = (queue: Queue): JSX.Element => (
    <tr key={queue.path}>
      <td style={{ paddingLeft: `${1.1 * (queue.path.split(".").length - 1)}rem` }}>
        <a
          href={
            queue.leaf || isSmall
              ? withQuery(href("jobs"), { queue: queue.path })
              : withQuery(href("queues"), { open: queue.path, resource: name })
          }
        >
          {leafName(queue.path)}
        </a>{" "}
        {queue.state !== "running" && <Badge state={queue.state} />}
      </td>
      <td class="wide">
        <Bar queue={queue} name={name} total={total[name] || 1} />
      </td>
      {[queue.used, queue.pending, queue.guaranteed, queue.maximum].map((amounts, at) => (
        <td key={at}>{amount(name, amounts[name] ?? 0)}</td>
      ))}
      <td>{count(queue.jobs)}</td>
    </tr>
  );
  return (
    <Table titles={["Queue", "", "Used", "Pending", "Guaranteed", "Maximum", "Jobs"]}>
      {shown.sort((a, b) => (place(a.path) < place(b.path) ? -1 : 1)).map(row)}
    </Table>
  );
}

export function QueuesPage({ query: { resource = "vcores", open = "root" } }: Pick<Place, "query">): JSX.Element {
  const { role } = useContext(PrincipalContext);
  // The report costs the scheduler by the number of queues, so a large tree is asked for less often.
  const size = useRef(0);
  const loaded = useApi("GET /v1/queues", {}, Math.ceil((size.current + 1) / 100));
  size.current = loaded.data?.queues.length ?? 0;
  return (
    <>
      <Heading title="Queues">
        <select
          aria-label="Resource"
          value={resource}
          onChange={({ currentTarget }) => setQuery({ resource: currentTarget.value })}
        >
          {Object.keys({ vcores: 0, memory: 0, ...loaded.data?.total }).map((name) => (
            <option key={name}>{name}</option>
          ))}
        </select>
        {role === "administrator" && (
          <a class="button" href={href("queues", "edit")}>
            Edit the queue file
          </a>
        )}
      </Heading>
      <Await loaded={loaded}>
        {(view) => (
          <>
            <Card>
              <Legend keys={KEYS} />
              <Tree {...view} name={resource} open={open} />
            </Card>
            <div class="columns">
              <Card title="Who borrows from whom">
                <Borrowing queues={view.queues} name={resource} />
              </Card>
              <Card title="Users' shares">
                <Users {...view} />
              </Card>
            </div>
          </>
        )}
      </Await>
    </>
  );
}
