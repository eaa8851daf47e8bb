import { parseAcl, splitList } from "../../../formats/queue-file/acl.ts";
import { parseCapacity } from "../../../formats/queue-file/capacity.ts";
import {
  count,
  integer,
  invalid,
  number,
  oneOf,
  parseNumber,
  scalar,
  text,
} from "../../../formats/queue-file/codecs.ts";
import { resourceName, splitPairs } from "../../../formats/values/resources.ts";
import { excessOver } from "../../../model/allocation.ts";
import {
  type Acl,
  type Capacity,
  DEFAULT_RESERVATION_LIMITS,
  mayUseLabel,
  NOBODY,
  NOTHING,
  type PartitionShare,
  type PriorityAcl,
  type QueueSettings,
  type ReservationLimits,
  WHOLE,
} from "../../../model/queue-config.ts";
import type { Resources } from "../../../model/resources.ts";
import type { Scope } from "./keys.ts";
import type { AmountReader } from "./site.ts";

/** What the cluster's keys say about all queues. */
export interface Common {
  amountOf: AmountReader;
  maxApplications?: number;
  maxParallelApplications?: number;
  /** No queue may allow more than the site does. */
  siteMaximum: Resources;
}

export type UserLimits = Pick<QueueSettings, "maxMasterShare" | "minimumUserLimitPercent" | "userLimitFactor">;

const LABELS = "accessible-node-labels";
const anyNumber = number(-Infinity);

/** YARN writes -1 for "not set". */
export function limit(scope: Scope, key: string): number | undefined {
  const value = scope.read(key, integer);
  return value === undefined || value < 0 ? undefined : value;
}

/** The settings that every kind of queue takes. `base` is what it has from its parent. */
export function readQueueKeys(scope: Scope, base: QueueSettings, common: Common, isLeaf: boolean): QueueSettings {
  const labels = readLabels(scope) ?? base.labels;
  const inheritedLabel =
    base.defaultLabel && mayUseLabel({ ...base, labels }, base.defaultLabel) ? base.defaultLabel : undefined;
  const weights = scope
    .between("user-settings.", /\.weight$/)
    .map((user) => [user, scope.read(`user-settings.${user}.weight`, number(0)) ?? 1]);
  return {
    ...base,
    labels,
    defaultLabel: scope.read("default-node-label-expression", text) ?? inheritedLabel,
    ...readOrdering(scope, base, isLeaf),
    userWeights: { ...base.userWeights, ...Object.fromEntries(weights) },
    state: scope.read("state", oneOf("running", "stopped")) ?? base.state,
    submitAcl: readAcl(scope, "acl_submit_applications") ?? base.submitAcl,
    administerAcl: readAcl(scope, "acl_administer_queue") ?? base.administerAcl,
    maxParallelApplications: limit(scope, "max-parallel-apps") ?? common.maxParallelApplications,
    maximumAllocation: { ...base.maximumAllocation, ...readMaximumAllocation(scope, common) },
    ...readLifetimes(scope, base),
    preemptionDisabled: scope.flag("disable_preemption") ?? base.preemptionDisabled,
    intraQueuePreemptionDisabled:
      scope.flag("intra-queue-preemption.disable_preemption") ?? base.intraQueuePreemptionDisabled,
    reservable: scope.flag("reservable") ? readReservationLimits(scope) : undefined,
    ...(isLeaf && {
      ...readUserLimits(scope, base),
      maxApplications: limit(scope, "maximum-applications") ?? common.maxApplications,
      defaultPriority: scope.read("default-application-priority", integer) ?? 0,
      priorityAcls: scope.read("acl_application_max_priority", { parse: parsePriorityAcls }) ?? [],
    }),
  };
}

function readLabels(scope: Scope): string[] | undefined {
  const property = scope.property(LABELS);
  const labels = property && splitList(property.value);
  return labels?.includes("*") ? ["*"] : labels;
}

/** The queue's part of the default partition, and of each label that it has keys for. */
export function readShares(scope: Scope, queue: QueueSettings, { amountOf }: Common, unset: Capacity): QueueSettings {
  const capacity = { parse: (written: string) => parseCapacity(written, amountOf) };
  const maximum = { parse: (written: string) => (parseNumber(written) === -1 ? WHOLE : capacity.parse(written)) };
  const share = (prefix: string, fallback: Capacity): Pick<PartitionShare, "capacity" | "maximum"> => ({
    capacity: scope.read(`${prefix}capacity`, capacity) ?? fallback,
    maximum: scope.read(`${prefix}maximum-capacity`, maximum) ?? WHOLE,
  });
  const partitions = labelsWithKeys(scope).map((label) => {
    const prefix = `${LABELS}.${label}.`;
    const maxMasterShare = readMasterShare(scope, prefix) ?? queue.maxMasterShare;
    return [label, { ...share(prefix, NOTHING), maxMasterShare }];
  });
  return { ...queue, ...share("", unset), partitions: Object.fromEntries(partitions) };
}

export function labelsWithKeys(scope: Scope): string[] {
  return scope.between(`${LABELS}.`, /\.(capacity|maximum-capacity|maximum-am-resource-percent)$/);
}

function readMasterShare(scope: Scope, prefix = ""): number | undefined {
  const key = `${prefix}maximum-am-resource-percent`;
  const share = scope.read(key, number(0));
  if (share !== undefined && share > 1)
    scope.warn(key, `is a fraction from 0 to 1, despite its name; ${share} is taken as 1`);
  return share === undefined ? undefined : Math.min(share, 1);
}

export function readUserLimits(scope: Scope, base: UserLimits): UserLimits {
  const parseFactor = (written: string): number => (parseNumber(written) === -1 ? -1 : number(0).parse(written));
  const factor = scope.read("user-limit-factor", { parse: parseFactor }) ?? base.userLimitFactor;
  return {
    maxMasterShare: readMasterShare(scope) ?? base.maxMasterShare,
    minimumUserLimitPercent: Math.min(
      100,
      scope.read("minimum-user-limit-percent", number(0)) ?? base.minimumUserLimitPercent,
    ),
    userLimitFactor: factor === -1 ? undefined : factor,
  };
}

const POLICIES = oneOf(
  "fifo",
  "fair",
  "fifo-with-partitions",
  "fifo-for-pending-apps",
  "utilization",
  "priority-utilization",
);
const policy = scalar((written) => POLICIES.parse(/\.(Fifo|Fair)OrderingPolicy$/.exec(written)?.[1] ?? written));

function readOrdering(scope: Scope, base: QueueSettings, isLeaf: boolean): Partial<QueueSettings> {
  const chosen = scope.read("ordering-policy", policy);
  const forParents = chosen?.endsWith("utilization");
  if (chosen && forParents === isLeaf) {
    const kinds = isLeaf ? "a leaf takes fifo or fair" : "a parent takes utilization or priority-utilization";
    scope.warn("ordering-policy", `has no effect here, and YARN would refuse it: ${kinds}, not ${chosen}`);
  } else if (chosen?.startsWith("fifo-")) scope.warn("ordering-policy", `is ${chosen}, which is taken as fifo`);
  if (!isLeaf) return forParents ? { childOrdering: chosen === "utilization" ? chosen : "priority" } : {};
  if (chosen !== "fair") return { ordering: base.ordering };
  return { ordering: "fair", sizeBasedWeight: scope.flag("ordering-policy.fair.enable-size-based-weight") ?? false };
}

function readAcl(scope: Scope, key: string): Acl | undefined {
  const property = scope.property(key);
  if (property) {
    const acl = parseAcl(property.value);
    const [first] = acl.users;
    if (first && first !== "*" && /^ \S+ $/.test(property.value)) {
      scope.warn(
        key,
        "has a space on both sides, which is taken as padding around users; for groups, as YARN reads it, drop the last space",
      );
    }
    return acl;
  }
  const place = scope.emptyProperty(key);
  if (place)
    scope.keys.findings.warn(place, `${place.name} is empty and has no effect; to let nobody in, write one space`);
  return undefined;
}

function readMaximumAllocation(scope: Scope, { amountOf, siteMaximum }: Common): Resources {
  const checked = (resources: Resources): Resources => {
    const excess = excessOver(resources, siteMaximum);
    return excess ? invalid(`${excess[0]} is above the site's maximum allocation, ${excess[1]}`) : resources;
  };
  const parseAll = (written: string): Resources =>
    checked(
      Object.fromEntries(
        splitPairs(written.replace(/^\[|\]$/g, "")).map(([name, amount]) => [
          resourceName(name),
          amountOf(resourceName(name), amount),
        ]),
      ),
    );
  const one = (name: string) => ({
    parse: (written: string) => (written === "-1" ? {} : checked({ [name]: amountOf(name, written) })),
  });
  const all = scope.read("maximum-allocation", { parse: parseAll });
  if (!all)
    return {
      ...scope.read("maximum-allocation-mb", one("memory")),
      ...scope.read("maximum-allocation-vcores", one("vcores")),
    };
  for (const unit of ["mb", "vcores"])
    scope.warn(`maximum-allocation-${unit}`, "has no effect beside maximum-allocation");
  return all;
}

/** In seconds. A negative one is inherited, and 0 is no limit. */
function readLifetimes(scope: Scope, base: QueueSettings): Partial<QueueSettings> {
  const [most, usual] = [limit(scope, "maximum-application-lifetime"), limit(scope, "default-application-lifetime")];
  const maxLifetimeMs = most === undefined ? base.maxLifetimeMs : most * 1000 || undefined;
  const inherited = base.defaultLifetimeMs && Math.min(base.defaultLifetimeMs, maxLifetimeMs ?? Infinity);
  return { maxLifetimeMs, defaultLifetimeMs: usual === undefined ? inherited : usual * 1000 || undefined };
}

function readReservationLimits(scope: Scope): ReservationLimits {
  const base = DEFAULT_RESERVATION_LIMITS;
  const share = (key: string): number => Math.max(0, Math.min(100, scope.read(key, anyNumber) ?? 100)) / 100;
  return {
    instantaneousShare: share("instantaneous-max-capacity"),
    averageShare: share("average-capacity"),
    windowMs: scope.read("reservation-window", count) ?? base.windowMs,
    enforcementWindowMs: scope.read("reservation-enforcement-window", count) ?? base.enforcementWindowMs,
    moveOnExpiry: scope.flag("reservation-move-on-expiry") ?? base.moveOnExpiry,
    submitAcl: readAcl(scope, "acl_submit_reservations"),
    listAcl: readAcl(scope, "acl_list_reservations"),
    administerAcl: readAcl(scope, "acl_administer_reservations"),
  };
}

/** `[user=ana,bo group=ml max_priority=5 default_priority=2]`, any number of times. */
function parsePriorityAcls(written: string): PriorityAcl[] {
  if (written === "*") return [];
  const form = "write [user=NAMES group=NAMES max_priority=N default_priority=N]";
  const entries = Array.from(written.matchAll(/\[([^\]]*)\]/g), ([, entry = ""]) => entry);
  if (entries.length === 0) invalid(`"${written}" is not a list of priorities; ${form}`);
  return entries.map((entry) => {
    const acl: PriorityAcl = { ...NOBODY, maxPriority: 0 };
    for (const pair of entry
      .replace(/\s*([=,])\s*/g, "$1")
      .trim()
      .split(/\s+/)) {
      const [name = "", value = ""] = pair.split("=");
      if (/^user$/i.test(name)) acl.users = splitList(value);
      else if (/^group$/i.test(name)) acl.groups = splitList(value);
      else if (/^max_priority$/i.test(name)) acl.maxPriority = integer.parse(value);
      else if (/^default_priority$/i.test(name)) acl.defaultPriority = integer.parse(value);
      else invalid(`"${pair}" is not known; ${form}`);
    }
    return acl;
  });
}
