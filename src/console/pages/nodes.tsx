import type { JSX } from "preact";
import { useContext, useMemo } from "preact/hooks";
import { isAnswering, NODE_STATES, type NodeView } from "../../protocol/nodes.ts";
import { LiveContext, useApi } from "../data/live.ts";
import { Await, Badge, Card, Empty, Heading, Legend, Table } from "../parts/basics.tsx";
import { Meter } from "../parts/charts.tsx";
import { count, resources, shareOf } from "../parts/format.ts";
import { href, type Place, setQuery } from "../parts/router.ts";

const MOST_ROWS = 100;
const KEYS = {
  "load-0": "idle",
  "load-2": "half full",
  "load-4": "full",
  "load-closed": "takes no work",
  "load-down": "does not answer",
};

/** The table below is the way in by keyboard, so thousands of cells stay out of the tab order. */
function Cell({ name, state, used, capacity }: NodeView): JSX.Element {
  const share = shareOf(used, capacity);
  const load = state === "ready" ? Math.min(4, Math.ceil(4 * share)) : isAnswering(state) ? "closed" : "down";
  const title = `${name}: ${state}, ${Math.round(100 * share)}% full`;
  // biome-ignore lint/a11y/useAnchorContent: a cell of the map is only its colour, and has a label
  return <a class={`cell load-${load}`} href={href("nodes", name)} title={title} aria-label={title} tabIndex={-1} />;
}

function Row({ name, state, reason, partition, containers, used, capacity }: NodeView): JSX.Element {
  return (
    <tr key={name}>
      <td>
        <a href={href("nodes", name)}>{name}</a>
      </td>
      <td title={reason}>
        <Badge state={state} />
      </td>
      <td class="wide">
        <Meter part={shareOf(used, capacity)} label={resources(used)} />
      </td>
      <td>{containers}</td>
      <td>{resources(capacity)}</td>
      <td>{partition}</td>
    </tr>
  );
}

function Nodes({ nodes, search = "", state }: { nodes: NodeView[]; search?: string; state?: string }): JSX.Element {
  return useMemo(() => {
    const found = nodes.filter(
      (node) =>
        (!state || node.state === state) &&
        [node.name, node.host, node.rack, node.partition].some((text) => text?.includes(search)),
    );
    if (found.length === 0)
      return (
        <Card>
          {nodes.length > 0 ? (
            <Empty title="No node matches" />
          ) : (
            <Empty title="No node has joined">
              Start one with <code>heddle agent</code>.
            </Empty>
          )}
        </Card>
      );
    const troubledFirst = found.toSorted((a, b) => Number(a.state === "ready") - Number(b.state === "ready"));
    return (
      <>
        <Card title={`${count(found.length)} of ${count(nodes.length)} nodes`} aside={<Legend keys={KEYS} />}>
          <div class="map" style={{ "--cell": found.length > 1000 ? "10px" : found.length > 100 ? "18px" : "34px" }}>
            {found.map(Cell)}
          </div>
        </Card>
        <Card>
          <Table titles={["Node", "State", "In use", "Tasks", "Capacity", "Partition"]}>
            {troubledFirst.slice(0, MOST_ROWS).map(Row)}
          </Table>
          {found.length > MOST_ROWS && (
            <p class="quiet small">The first {MOST_ROWS} are listed. Search to find others.</p>
          )}
        </Card>
      </>
    );
  }, [nodes, search, state]);
}

export function NodesPage({ query: { search, state } }: Pick<Place, "query">): JSX.Element {
  const size = useContext(LiveContext).pulse?.nodes.count ?? 0;
  const loaded = useApi("GET /v1/nodes", {}, Math.ceil((size + 1) / 1000));
  return (
    <>
      <Heading title="Nodes">
        <input
          type="search"
          aria-label="Search"
          placeholder="name, rack or partition"
          value={search ?? ""}
          onInput={({ currentTarget }) => setQuery({ search: currentTarget.value })}
        />
        <select
          aria-label="State"
          value={state ?? ""}
          onChange={({ currentTarget }) => setQuery({ state: currentTarget.value })}
        >
          <option value="">any state</option>
          {NODE_STATES.map((one) => (
            <option key={one}>{one}</option>
          ))}
        </select>
      </Heading>
      <Await loaded={loaded}>{({ nodes }) => <Nodes nodes={nodes} search={search} state={state} />}</Await>
    </>
  );
}
