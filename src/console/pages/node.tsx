import type { JSX } from "preact";
import { useContext } from "preact/hooks";
import type { AnswerOf } from "../../api/endpoints.ts";
import { parseDurationMs } from "../../formats/values/duration.ts";
import type { NodeView } from "../../protocol/nodes.ts";
import { api } from "../data/api.ts";
import { PrincipalContext, useAction, useApi } from "../data/live.ts";
import { Await, Badge, Card, Empty, Facts, Failure, Form, Heading, Notice, Table } from "../parts/basics.tsx";
import { Meter } from "../parts/charts.tsx";
import { amount, duration, resources } from "../parts/format.ts";
import { href } from "../parts/router.ts";

type Detail = AnswerOf<"GET /v1/nodes/:name">;

function Drain({ node, changed }: { node: NodeView; changed(): void }): JSX.Element {
  const action = useAction();
  const submit = ({ reason, within }: Record<string, string>): Promise<void> =>
    api("PATCH /v1/nodes/:name", {
      params: { name: node.name },
      body: { drain: node.drain ? null : { reason, withinMs: within ? parseDurationMs(within) : undefined } },
    }).then(changed);
  return (
    <Card title="Drain">
      <Form action={action} submit={submit} layout="stack">
        {node.drain ? (
          <p>Drained by {node.drain.by}. It takes no new work.</p>
        ) : (
          <>
            <label>
              Reason
              <input name="reason" required />
            </label>
            <label>
              Stop what still runs after
              <input name="within" placeholder="never, or as in 30m" />
            </label>
          </>
        )}
        <div>
          <button type="submit">{node.drain ? "Undrain" : "Drain"}</button>
        </div>
      </Form>
      <Failure action={action} />
    </Card>
  );
}

function Containers({ containers }: Detail): JSX.Element {
  if (containers.length === 0) return <Empty title="Nothing runs here" />;
  return (
    <Table titles={["Job", "Container", "Asked for", "Uses now", "GPUs", "For"]}>
      {containers.map(({ id, job, resources: asked, measured, gpus, startedAt, opportunistic }) => (
        <tr key={id}>
          <td>
            <a href={href("jobs", job)}>{job}</a>
          </td>
          <td>
            {id} {opportunistic && <Badge state="opportunistic" />}
          </td>
          <td>{resources(asked)}</td>
          <td>{resources(measured && { memory: measured.memoryMiB, vcores: measured.cpus })}</td>
          <td>{gpus?.join(", ")}</td>
          <td>{startedAt && duration(Date.now() - startedAt)}</td>
        </tr>
      ))}
    </Table>
  );
}

function Capacity({ node: { capacity, used, gpus }, containers }: Detail): JSX.Element {
  const meter = ([name, whole]: [string, number]): JSX.Element => {
    const label = `${name}: ${amount(name, used[name] ?? 0)} of ${amount(name, whole)}`;
    return (
      <div key={name}>
        <p>{label}</p>
        <Meter part={(used[name] ?? 0) / whole} label={label} />
      </div>
    );
  };
  return (
    <Card title="Capacity">
      {Object.entries(capacity).map(meter)}
      {gpus?.map(({ id, model, failed }) => (
        <p key={id}>
          <Badge
            state={
              failed ? "failed" : containers.some((container) => container.gpus?.includes(id)) ? "running" : "free"
            }
          />{" "}
          {model ?? "GPU"} <code>{id}</code>
        </p>
      ))}
    </Card>
  );
}

export function NodePage({ name }: { name: string }): JSX.Element {
  const { role } = useContext(PrincipalContext);
  const loaded = useApi("GET /v1/nodes/:name", { params: { name } });
  const page = (detail: Detail): JSX.Element => {
    const {
      state,
      reason,
      warnings = [],
      host,
      rack,
      partition,
      isolation,
      imageRuntime,
      attributes,
      unhealthy = "healthy",
    } = detail.node;
    const Attributes = Object.entries(attributes)
      .map((pair) => pair.join("="))
      .join(", ");
    return (
      <>
        <Heading title={name}>
          <Badge state={state} />
        </Heading>
        {[reason ?? [], warnings].flat().map((text) => (
          <Notice key={text} tone="warn">
            {text}
          </Notice>
        ))}
        <div class="columns">
          <Card title="Machine">
            <Facts
              facts={{
                Host: host,
                Health: unhealthy,
                Rack: rack,
                Partition: partition,
                Isolation: isolation,
                Images: imageRuntime,
                Attributes,
              }}
            />
          </Card>
          <Capacity {...detail} />
          {role === "administrator" && <Drain node={detail.node} changed={loaded.reload} />}
        </div>
        <Card title="Containers">
          <Containers {...detail} />
        </Card>
      </>
    );
  };
  return <Await loaded={loaded}>{page}</Await>;
}
