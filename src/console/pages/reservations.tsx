import type { JSX } from "preact";
import type { AnswerOf } from "../../api/endpoints.ts";
import type { ReservationView } from "../../protocol/reservations.ts";
import { useApi } from "../data/live.ts";
import { Await, Badge, Card, Empty, Heading, Table, toneOf } from "../parts/basics.tsx";
import { Lanes, TimeChart } from "../parts/charts.tsx";
import { duration, moment, resources } from "../parts/format.ts";

const MOST_SHOWN = 100;

type Plan = AnswerOf<"GET /v1/plans/:queue">;

function Booked({ queue, from, to }: { queue: string; from: number; to: number }): JSX.Element {
  const loaded = useApi("GET /v1/plans/:queue", { params: { queue }, query: { from, to } }, 5);
  const chart = ({ capacity: { vcores: limit = 0 }, steps }: Plan): JSX.Element => {
    const points = steps.flatMap(({ startAt, endAt, booked }) => [
      { at: startAt, value: booked.vcores ?? 0 },
      { at: endAt, value: 0 },
    ]);
    return (
      <TimeChart
        label="vcores booked over time"
        points={[{ at: from, value: 0 }, ...points, { at: to, value: 0 }].map((point) => ({ ...point, limit }))}
      />
    );
  };
  return (
    <Card title={`Vcores booked in ${queue}`} aside={loaded.data && `of ${resources(loaded.data.capacity)}`}>
      <Await loaded={loaded}>{chart}</Await>
    </Card>
  );
}

function Reservations({ reservations }: { reservations: ReservationView[] }): JSX.Element {
  const shown = reservations
    .toSorted((a, b) => b.endAt - a.endAt)
    .slice(0, MOST_SHOWN)
    .sort((a, b) => a.startAt - b.startAt);
  if (shown.length === 0)
    return (
      <Card>
        <Empty title="Nothing is reserved">
          Book capacity in a reservable queue with <code>heddle reservations create</code>.
        </Empty>
      </Card>
    );
  const minute = 60_000 * Math.floor(Date.now() / 60_000);
  const from = Math.min(minute, ...shown.map(({ startAt }) => startAt));
  const to = Math.max(minute + 60_000, ...shown.map(({ endAt }) => endAt));
  const lanes = shown.map(({ id, state, startAt, endAt }) => ({
    label: `reservation ${id}`,
    spans: [
      {
        from: startAt,
        to: endAt,
        tone: state === "scheduled" ? ("good" as const) : toneOf(state),
        title: `${state}, from ${moment(startAt)}`,
      },
    ],
  }));
  return (
    <>
      <Card title="Over time">
        <Lanes lanes={lanes} from={from} to={to} now={Date.now()} />
      </Card>
      <div class="columns">
        {[...new Set(shown.map(({ queue }) => queue))].map((queue) => (
          <Booked key={queue} queue={queue} from={from} to={to} />
        ))}
      </div>
      <Card>
        <Table titles={["Reservation", "State", "User", "Queue", "Starts", "Lasts", "Note"]}>
          {shown.map(({ id, state, user, queue, startAt, endAt, note }) => (
            <tr key={id}>
              <td>{id}</td>
              <td>
                <Badge state={state} />
              </td>
              <td>{user}</td>
              <td>{queue}</td>
              <td>{moment(startAt)}</td>
              <td>{duration(endAt - startAt)}</td>
              <td title={note}>{note}</td>
            </tr>
          ))}
        </Table>
      </Card>
    </>
  );
}

export function ReservationsPage(): JSX.Element {
  const loaded = useApi("GET /v1/reservations", {});
  return (
    <>
      <Heading title="Reservations" />
      <Await loaded={loaded}>{(data) => <Reservations {...data} />}</Await>
    </>
  );
}
