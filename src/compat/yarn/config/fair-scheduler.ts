import { parseAcl } from "../../../formats/queue-file/acl.ts";
import { Cursor, parseNumber } from "../../../formats/queue-file/codecs.ts";
import type { Reading } from "../../../formats/queue-file/queue-checks.ts";
import { readQueueDocument } from "../../../formats/queue-file/queue-file.ts";
import type { Findings, Place } from "../../../formats/text/findings.ts";
import type { QueueConfig } from "../../../model/queue-config.ts";
import { convertPlacement } from "./fair-placement.ts";
import type { Element } from "./xml.ts";

type Written = Map<string, unknown>;

const DEFAULTS = [
  "defaultQueueSchedulingPolicy",
  "queueMaxAppsDefault",
  "queueMaxAMShareDefault",
  "queueMaxResourcesDefault",
];
/** The settings at the top of Heddle's file that an element below <allocations> becomes. */
const TOP_SETTINGS = new Map([
  ["defaultQueueSchedulingPolicy", "ordering"],
  ["queueMaxAMShareDefault", "maxMasterShare"],
  ["userMaxAppsDefault", "maxParallelApplicationsPerUser"],
]);
const WHY_NOT: [RegExp, string][] = [
  [
    /^minResources$/,
    "the guarantee follows the weight; to guarantee these amounts instead, make them the queue's capacity",
  ],
  [
    /Preemption(Timeout|Threshold)$/,
    "a queue below its guarantee takes capacity back after the cluster's one preemption grace",
  ],
  [/^reservation-(agent|policy|planner)$/, "Heddle has one built-in way to do this"],
];

/** Turns a fair-scheduler.xml into what Heddle's YAML would hold, and names all that has no counterpart. */
export class FairConversion {
  private readonly file: string | undefined;
  private readonly findings: Findings;
  private readonly defaults = new Map<string, string>();
  private readonly lines = new Map<string, number>();

  constructor(file: string | undefined, findings: Findings) {
    this.file = file;
    this.findings = findings;
  }

  read(allocations: Element, base: QueueConfig): Reading {
    for (const { name, text } of allocations.children)
      if (DEFAULTS.includes(name)) this.defaults.set(name, text.trim());
    // The FairScheduler lets everyone submit and administer unless the root says otherwise.
    const top: Written = new Map([
      ["submitAcl", "everyone"],
      ["administerAcl", "everyone"],
    ]);
    const [policy, share] = [
      this.defaults.get("defaultQueueSchedulingPolicy"),
      this.defaults.get("queueMaxAMShareDefault"),
    ];
    if (policy) top.set("ordering", orderingOf(policy));
    if (share) top.set("maxMasterShare", masterShareOf(share));
    const users: Written = new Map();
    const ofRoot = allocations.children.flatMap((element) => {
      const setting = element.name === "user" ? `users.${element.attributes.name}` : TOP_SETTINGS.get(element.name);
      if (setting) this.lines.set(setting, element.line);
      if (element.name === "userMaxAppsDefault") top.set("maxParallelApplicationsPerUser", element.text);
      else if (element.name === "user") users.set(element.attributes.name ?? "", this.user(element));
      else if (isQueue(element) && element.attributes.name?.trim() === "root") return element.children;
      else if (!DEFAULTS.includes(element.name) && element.name !== "queuePlacementPolicy")
        return isQueue(element) ? [element] : this.lose(element);
      return [];
    });
    this.fill(top, ofRoot, []);
    top.set("users", users);
    const placement = allocations.children.findLast(({ name }) => name === "queuePlacementPolicy");
    convertPlacement(placement, top, (element, message) => this.findings.warn(this.placeOf(element), message));
    const locate = (path: string[]): Place => {
      const line = path.map((_, at) => this.lines.get(path.slice(0, at + 1).join("."))).findLast((found) => found);
      return { file: this.file, line: line ?? (path[0] === "placement" ? placement?.line : undefined) };
    };
    return readQueueDocument(top, new Cursor(this.findings, locate), base);
  }

  private user(element: Element): Written {
    const written: Written = new Map();
    for (const child of element.children) {
      if (child.name === "maxRunningApps") written.set("maxParallelApplications", child.text);
      else this.lose(child);
    }
    return written;
  }

  /** `at` is the queue's place in the written document, which is empty for the root. */
  private fill(written: Written, elements: Element[], at: string[]): void {
    const queues: Written = new Map();
    for (const element of elements) {
      if (isQueue(element)) {
        const name = element.attributes.name?.trim() ?? "";
        queues.set(name, this.queue(element, [...at, "queues", name], queues.get(name)));
        continue;
      }
      const setting = settingOf(element);
      if (!setting) this.lose(element);
      else if (at.length === 0 && /^(capacity|maximum|reservable)$/.test(setting[0]))
        this.lose(element, "the root always has the whole cluster");
      else {
        written.set(...setting);
        this.lines.set([...at, setting[0]].join("."), element.line);
      }
    }
    if (queues.size > 0) written.set("queues", queues);
    if (written.has("reservable") && (queues.size > 0 || written.has("autoCreate"))) written.delete("reservable");
  }

  private queue(element: Element, at: string[], earlier: unknown): Written {
    this.lines.set(at.join("."), element.line);
    const written: Written = earlier instanceof Map ? earlier : new Map();
    if (element.attributes.type?.toLowerCase() === "parent") written.set("autoCreate", new Map([["maxDepth", 1]]));
    this.fill(written, element.children, at);
    const [apps, resources] = [this.defaults.get("queueMaxAppsDefault"), this.defaults.get("queueMaxResourcesDefault")];
    if (apps && !written.has("maxParallelApplications")) written.set("maxParallelApplications", apps);
    if (resources && !written.has("maximum")) written.set("maximum", resourcesOf(resources));
    // In the FairScheduler a policy is not inherited, and on a parent it orders queues, not jobs.
    if (written.has("queues")) written.delete("ordering");
    return written;
  }

  private lose(element: Element, why = WHY_NOT.find(([pattern]) => pattern.test(element.name))?.[1]): [] {
    const value = element.children.length === 0 ? ` ${element.text.trim()}` : "";
    this.findings.warn(
      this.placeOf(element),
      `<${element.name}>${value} is not carried over: ${why ?? "the FairScheduler does not read it at this place either"}`,
    );
    return [];
  }

  private placeOf(element: Element | undefined): Place {
    return { file: this.file, line: element?.line };
  }
}

function isQueue({ name }: Element): boolean {
  return name === "queue" || name === "pool";
}

function settingOf({ name, text }: Element): [string, unknown] | undefined {
  const value = text.trim();
  switch (name) {
    case "weight":
      return ["capacity", `${parseNumber(value) ?? value}w`];
    case "maxResources":
      return ["maximum", resourcesOf(value)];
    case "maxChildResources":
      return [
        "autoCreate",
        new Map<string, unknown>([
          ["maxDepth", 1],
          ["leaf", { maximum: resourcesOf(value) }],
        ]),
      ];
    case "maxContainerAllocation":
      return ["maximumAllocation", resourcesOf(value)];
    case "maxRunningApps":
      return ["maxParallelApplications", value];
    case "maxAMShare":
      return ["maxMasterShare", masterShareOf(value)];
    case "schedulingPolicy":
    case "schedulingMode":
      return ["ordering", orderingOf(value)];
    case "aclSubmitApps":
      return ["submitAcl", parseAcl(text)];
    case "aclAdministerApps":
      return ["administerAcl", parseAcl(text)];
    case "allowPreemptionFrom":
      return ["preemptionDisabled", value.toLowerCase() === "false"];
    case "reservation":
      return ["reservable", true];
    default:
      return undefined;
  }
}

function orderingOf(policy: string): string {
  return /^drf$|(FairShare|DominantResourceFairness)Policy$/i.test(policy)
    ? "fair"
    : /FifoPolicy$/.test(policy)
      ? "fifo"
      : policy;
}

function masterShareOf(value: string): string {
  return parseNumber(value) === -1 ? "1" : value;
}

/** Rewrites `1024 mb, 2 vcores` and `50% memory, 25% cpu`. The form with `=`, and a bare percentage, are Heddle's too. */
function resourcesOf(value: string): string {
  return value
    .replace(/([\d.]+)\s*mb\b/gi, "memory=$1")
    .replace(/([\d.]+)\s*vcores\b(?!\s*=)/gi, "vcores=$1")
    .replace(/([\d.]+%)\s*(memory|cpu)\b/gi, "$2=$1");
}
