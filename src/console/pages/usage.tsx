import type { JSX } from "preact";
import { useMemo } from "preact/hooks";
import type { UsageReport } from "../../api/usage.ts";
import { USAGE_GROUPINGS } from "../../protocol/usage-report.ts";
import { withQuery } from "../data/api.ts";
import { useApi } from "../data/live.ts";
import { Await, Card, Empty, Heading, Table } from "../parts/basics.tsx";
import { Meter } from "../parts/charts.tsx";
import { count, resources } from "../parts/format.ts";
import { href, type Place, setQuery } from "../parts/router.ts";

const DAYS = ["1", "7", "30", "90"];
const MOST_ROWS = 200;

function Rows({ by, rows }: UsageReport): JSX.Element {
  if (rows.length === 0) return <Empty title="Nothing ran in this period" />;
  const most = rows[0]?.hours.vcores ?? 0;
  const used = (part: number | undefined): string => (part === undefined ? "–" : `${Math.round(100 * part)}%`);
  return (
    <Table
      titles={[
        by === "queue" ? "Team's queue" : by === "user" ? "User" : "Job",
        "",
        "Vcore-hours",
        "GiB-hours",
        "GPU-hours",
        "Jobs",
        "CPU used",
        "Memory used",
        "Ask instead for",
      ]}
    >
      {rows
        .slice(0, MOST_ROWS)
        .map(({ key, name, jobs, hours: { vcores = 0, memory = 0, gpu = 0 }, measured, suggestion }) => (
          <tr key={key}>
            <td>
              <a href={by === "job" ? href("jobs", key) : withQuery(href("jobs"), { [by]: key })}>{key}</a> {name}
            </td>
            <td class="wide">
              <Meter part={vcores / most} label={`${count(vcores)} vcore-hours`} />
            </td>
            {[
              ...[vcores, memory, gpu, jobs].map(count),
              used(measured?.cpuEfficiency),
              used(measured?.memoryEfficiency),
              resources(suggestion),
            ].map((cell, at) => (
              <td key={at}>{cell}</td>
            ))}
          </tr>
        ))}
    </Table>
  );
}

export function UsagePage({ query: { by = "queue", days = "7" } }: Pick<Place, "query">): JSX.Element {
  const since = useMemo(() => Date.now() - Number(days) * 86_400_000, [days]);
  const usage = useApi("GET /v1/usage", { query: { by: by as UsageReport["by"], since } }, 30);
  return (
    <>
      <Heading title="Usage">
        <select
          aria-label="Grouping"
          value={by}
          onChange={({ currentTarget }) => setQuery({ by: currentTarget.value })}
        >
          {USAGE_GROUPINGS.map((grouping) => (
            <option key={grouping} value={grouping}>
              By {grouping}
            </option>
          ))}
        </select>
        <select
          aria-label="Period"
          value={days}
          onChange={({ currentTarget }) => setQuery({ days: currentTarget.value })}
        >
          {DAYS.map((length) => (
            <option key={length} value={length}>
              {length === "1" ? "Last day" : `Last ${length} days`}
            </option>
          ))}
        </select>
      </Heading>
      <Card>
        <Await loaded={usage}>{(report) => <Rows {...report} />}</Await>
      </Card>
    </>
  );
}
