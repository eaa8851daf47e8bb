// Translates a master's resource requests.
//
// For each priority and size, YARN sends a total (the request for place `*`) and further counts for single racks and
// hosts. A heartbeat repeats only the counts that have changed, so those for racks and hosts are remembered here.
// Heddle takes a count with placement constraints. Racks and hosts become preferences if the total allows any place
// (`relax`), and strict constraints if it does not. A strict request for particular hosts is split into one request a
// host.

import type { AttributeRule, Constraint } from "../../../model/constraints.ts";
import { formatResources } from "../../../model/resources.ts";
import type { MasterAsk } from "../../../protocol/masters.ts";
import type { ValueOf } from "../encoding/protobuf.ts";
import { RPC_ATTRIBUTE } from "../launch/node-files.ts";
import { RpcError } from "../rpc/exceptions.ts";
import type { AllocateRequest, Registration, SchedulingRequest } from "../schemas/master.ts";
import type { ResourceRequest } from "../schemas/records.ts";
import { toPlacement } from "./placement.ts";
import { fromResource } from "./resources.ts";

const ANYWHERE = "*";
export const SERVES_RPC: AttributeRule = { kind: "attribute", name: RPC_ATTRIBUTE, values: [] };

type Places = Map<string, { count: number; relax: boolean }>;

const tagsKey = (tags: string[] = []): string => JSON.stringify(tags.toSorted());
const among = (name: string, values: string[]): AttributeRule => ({ kind: "attribute", name, values });

/** The requests of one master. */
export class Asks {
  private readonly places = new Map<string, Places>();
  /** By the key of each YARN request: the requests into which it was last split. */
  private readonly parts = new Map<string, MasterAsk[]>();
  private readonly tags = new Map<string, string[]>();
  private readonly registeredConstraints: NonNullable<ValueOf<typeof Registration>["constraints"]>;
  private readonly defaultLabel: string | undefined;

  constructor(registration: ValueOf<typeof Registration>, defaultLabel: string | undefined) {
    this.registeredConstraints = registration.constraints ?? [];
    this.defaultLabel = defaultLabel;
  }

  tagsOf(key: string | undefined): string[] | undefined {
    return this.tags.get(key ?? "");
  }

  /** The requests that this heartbeat changes. A repeated heartbeat gives the same result. */
  read({ asks = [], schedulingRequests = [] }: ValueOf<typeof AllocateRequest>): MasterAsk[] {
    for (const request of asks) if (request.place !== ANYWHERE) this.notePlace(request);
    const totals = asks.filter(({ place }) => place === ANYWHERE);
    return [...totals.flatMap((total) => this.split(total)), ...schedulingRequests.map((one) => this.constrained(one))];
  }

  private notePlace(request: ResourceRequest): void {
    const { place = "", count = 0, relax = true } = request;
    const { key } = plainAsk(request);
    const places: Places = this.places.get(key) ?? new Map();
    if (count > 0) places.set(place, { count, relax });
    else places.delete(place);
    if (places.size > 0) this.places.set(key, places);
    else this.places.delete(key);
  }

  private split(total: ResourceRequest): MasterAsk[] {
    const whole = plainAsk(total);
    const partition = total.label || this.defaultLabel;
    const shares = sharesOf(whole.count, total.relax ?? true, this.places.get(whole.key) ?? new Map());
    const parts = shares.map(({ host, count, constraints }) => ({
      ...whole,
      key: host ? `${whole.key} on ${host}` : whole.key,
      count,
      placement: { partition, constraints },
    }));
    const keys = new Set(parts.map(({ key }) => key));
    const dropped = (this.parts.get(whole.key) ?? []).filter(({ key }) => !keys.has(key));
    const all = [...parts, ...dropped.map((part) => ({ ...part, count: 0 }))];
    if (all.some(({ key }) => key !== whole.key)) this.parts.set(whole.key, all);
    return all;
  }

  private constrained(request: ValueOf<typeof SchedulingRequest>): MasterAsk {
    const { priority, execution, size, tags, requestId = 0 } = request;
    const ask = plainAsk({ priority, execution, requestId, ...size });
    const key = tags ? `${ask.key}, tags ${tags.toSorted()}` : ask.key;
    if (tags) this.tags.set(key, tags);
    const constraint =
      request.constraint ?? this.registeredConstraints.find((one) => tagsKey(one.tags) === tagsKey(tags))?.constraint;
    return { ...ask, key, placement: { partition: this.defaultLabel, ...toPlacement(constraint, tags) } };
  }
}

function plainAsk({ priority, requestId = -1, resource, execution, count = 0 }: ResourceRequest): MasterAsk {
  if (count < 0) throw new RpcError("badResourceRequest", `${count} is not a number of containers`);
  if (!Number.isSafeInteger(requestId)) throw new RpcError("badResourceRequest", "a request's id must be below 2^53");
  const [rank, resources, opportunistic] = [
    priority?.value ?? 0,
    fromResource(resource),
    execution?.type === "opportunistic",
  ];
  const key = `priority ${rank}, request ${requestId}, ${formatResources(resources)}${opportunistic ? ", opportunistic" : ""}`;
  return { key, rank, requestId, resources, count, opportunistic };
}

/**
 * Turns a total and its counts by place into counts with constraints. Strict counts for hosts give one for each host.
 */
function sharesOf(
  count: number,
  relax: boolean,
  places: Places,
): { host?: string; count: number; constraints: Constraint[] }[] {
  const hosts = [...places].filter(([place]) => !place.startsWith("/"));
  const racks = [...places].filter(([place, rack]) => place.startsWith("/") && rack.relax).map(([place]) => place);
  const onHosts =
    hosts.length > 0
      ? [
          among(
            "host",
            hosts.map(([host]) => host),
          ),
        ]
      : [];
  const onRacks = racks.length > 0 ? [among("rack", racks)] : [];
  const preferring = (rules: AttributeRule[]) => rules.map((rule) => ({ ...rule, preferred: true }));
  if (relax) return [{ count, constraints: preferring(hosts.length > 0 ? onHosts : onRacks) }];
  if (racks.length > 0) return [{ count, constraints: [...onRacks, ...preferring(onHosts)] }];
  if (hosts.length === 0) return [{ count: 0, constraints: [] }];
  if (hosts.reduce((sum, [, host]) => sum + host.count, 0) > count) return [{ count, constraints: onHosts }];
  return hosts.map(([host, one]) => ({ host, count: one.count, constraints: [among("host", [host])] }));
}
