import type { JSX } from "preact";
import { useContext } from "preact/hooks";
import { JOB_STATES } from "../../model/job.ts";
import type { JobView } from "../../protocol/job-views.ts";
import { withQuery } from "../data/api.ts";
import { PrincipalContext, useApi } from "../data/live.ts";
import { Await, Badge, Card, Empty, Heading, Table } from "../parts/basics.tsx";
import { count, duration, resources } from "../parts/format.ts";
import { href, type Place, setQuery } from "../parts/router.ts";

const PAGE = 50;
const FILTERS = { name: "Name", user: "User", queue: "Queue", tag: "Tag" };

function Row({ id, name, user, queue, state, tasks, used, waiting, submittedAt }: JobView): JSX.Element {
  const done = tasks.succeeded + tasks.failed + tasks.cancelled;
  const [reason] = waiting ?? [];
  return (
    <tr>
      <td>
        <a href={href("jobs", id)}>
          {id} · {name}
        </a>
      </td>
      <td>
        <Badge state={state} />
      </td>
      <td>{user}</td>
      <td>{queue}</td>
      <td>
        {count(done)} / {count(done + tasks.running + tasks.pending)}
      </td>
      <td>{resources(used)}</td>
      <td>{duration(Date.now() - submittedAt)}</td>
      <td class="quiet" title={reason?.message}>
        {reason?.code}
      </td>
    </tr>
  );
}

export function JobsPage({ query }: Pick<Place, "query">): JSX.Element {
  const { role } = useContext(PrincipalContext);
  const { name, user, queue, tag, state, page } = query;
  const filters = { name: name && `*${name}*`, user, queue, tag, state: state as JobView["state"] | undefined };
  const loaded = useApi("GET /v1/jobs", { query: { ...filters, page, limit: PAGE } });
  const filter = (field: string) => (event: Event) =>
    setQuery({ [field]: (event.target as HTMLInputElement).value, page: undefined });
  const nothing = Object.values(filters).some(Boolean) ? (
    <Empty title="No job matches">
      <a href={href("jobs")}>Clear the filters</a>
    </Empty>
  ) : (
    <Empty title="No jobs yet">
      Try <code>heddle run -- echo hello</code>.
    </Empty>
  );
  return (
    <>
      <Heading title="Jobs">
        {role !== "reader" && (
          <a class="button primary" href={href("jobs", "new")}>
            Submit a job
          </a>
        )}
      </Heading>
      <Card>
        <search class="figures">
          {Object.entries(FILTERS).map(([field, label]) => (
            <label key={field}>
              {label}
              <input type="search" size={1} value={query[field] ?? ""} onInput={filter(field)} />
            </label>
          ))}
          <label>
            State
            <select value={state ?? ""} onChange={filter("state")}>
              <option value="">any</option>
              {JOB_STATES.map((one) => (
                <option key={one}>{one}</option>
              ))}
            </select>
          </label>
        </search>
        <Await loaded={loaded}>
          {({ jobs }) =>
            jobs.length === 0 ? (
              nothing
            ) : (
              <Table titles={["Job", "State", "User", "Queue", "Tasks done", "Holds", "Age", "Waits for"]}>
                {jobs.map((job) => (
                  <Row key={job.id} {...job} />
                ))}
              </Table>
            )
          }
        </Await>
        <div class="row">
          {page && <a href={withQuery(href("jobs"), { ...query, page: undefined })}>Newest</a>}
          {loaded.data?.next && <a href={withQuery(href("jobs"), { ...query, page: loaded.data.next })}>Older</a>}
        </div>
      </Card>
    </>
  );
}
