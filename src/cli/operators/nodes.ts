import type { Command } from "commander";
import { note } from "../../deploy/io/notes.ts";
import { parseDurationMs } from "../../formats/values/duration.ts";
import { parseResources } from "../../formats/values/resources.ts";
import type { NodePatch } from "../../model/node-settings.ts";
import type { Resources } from "../../model/resources.ts";
import { attribute, label } from "../parsing/node-values.ts";
import { clientCommand, clientOf, parsedBy } from "../parsing/options.ts";
import { describeNode, describeNodes } from "../printing/node-text.ts";
import { report } from "../printing/report.ts";
import { describeFreeCapacity } from "../printing/waiting-text.ts";

export function register(program: Command): void {
  const nodes = clientCommand(program, "nodes", "list the machines, or change one")
    .argument("[name]", "show this node and its containers")
    .action((name: string | undefined, _, command: Command) => (name ? show(command, name) : list(command)));
  clientCommand(nodes, "show", "show a node and its containers")
    .argument("<name>")
    .action((name: string, _, command: Command) => show(command, name));
  const changing = (verb: string, description: string): Command =>
    clientCommand(nodes, verb, description)
      .argument("<name>", "the node")
      .option("--host", "the name is a host's: change all of its nodes, also those that join later");

  changing("drain", "give a node no new work")
    .option("--reason <text>", "shown to users whose jobs wait", "")
    .option("--deadline <duration>", "then stop what still runs; it runs again elsewhere", parsedBy(parseDurationMs))
    .action((name: string, { reason, deadline }, command: Command) =>
      change(command, name, { drain: { reason, withinMs: deadline } }),
    );
  changing("undrain", "give it work again").action((name: string, _, command: Command) =>
    change(command, name, { drain: null }),
  );
  changing("resize", "change what a node offers; nothing is stopped unless you ask")
    .argument("[resources]", "such as memory=8Gi,vcores=4", parsedBy(parseResources))
    .option("-r, --resources <list>", "the same", parsedBy(parseResources))
    .option("--evict", "stop the containers that no longer fit, newest first")
    .option("--reset", "go back to what its agent offers")
    .action((name: string, given: Resources | undefined, { resources = given, evict, reset }, command: Command) => {
      if (Boolean(resources) === Boolean(reset)) command.error("error: give resources, such as vcores=4, or --reset");
      return change(command, name, { capacity: resources ?? null, evict });
    });
  changing("label", "put a node in a partition")
    .argument("[label]", '"" is the default partition', label)
    .option("--reset", "go back to its agent's")
    .action((name: string, partition: string | undefined, { reset }, command: Command) => {
      if ((partition !== undefined) === Boolean(reset)) command.error("error: give a label, or --reset");
      return change(command, name, { partition: partition ?? null });
    });
  changing("set", "set attributes of a node, or its rack")
    .argument("<attributes...>", "NAME=VALUE or rack=/r1; NAME= takes one back", attribute)
    .action((name: string, written: Record<string, string>, _, command: Command) => {
      const { rack, ...attributes } = Object.fromEntries(Object.entries(written).map(([key, to]) => [key, to || null]));
      return change(command, name, { rack, attributes });
    });
  clientCommand(nodes, "remove", "forget a dead node; its tasks run again elsewhere at once")
    .argument("<name>")
    .action(async (name: string, _, command: Command) => {
      const { transport } = clientOf(command);
      // Removing is safe to repeat, so only this lookup reports a name that is not a node's.
      await transport.call("GET /v1/nodes/:name", { params: { name } });
      await transport.call("DELETE /v1/nodes/:name", { params: { name } });
      report(command.optsWithGlobals().json, { removed: name }, () => `removed ${name}`);
    });
}

async function list(command: Command): Promise<void> {
  const client = clientOf(command);
  const [{ nodes }, { standing }, { partitions }] = await Promise.all([
    client.nodes(),
    client.transport.call("GET /v1/node-settings", {}),
    client.room(),
  ]);
  report(
    command.optsWithGlobals().json,
    { nodes, standing, room: partitions },
    (all) => `${describeNodes(all)}\n\n${describeFreeCapacity(partitions)}`,
  );
}

async function show(command: Command, name: string): Promise<void> {
  const details = await clientOf(command).transport.call("GET /v1/nodes/:name", { params: { name } });
  report(command.optsWithGlobals().json, details, describeNode);
}

async function change(command: Command, name: string, body: NodePatch): Promise<void> {
  const { json, host } = command.optsWithGlobals();
  const route = host ? "PATCH /v1/hosts/:name" : "PATCH /v1/nodes/:name";
  const changed = await clientOf(command).transport.call(route, { params: { name }, body });
  if (changed.nodes.length === 0) note(`${name} has not joined; this takes effect when it does`);
  if (json || changed.nodes.length > 0) report(json, changed, describeNodes);
}
