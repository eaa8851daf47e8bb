import { type Command, InvalidArgumentError, Option } from "commander";
import { Client } from "../../client/client.ts";
import { note } from "../../deploy/io/notes.ts";
import { parseResources } from "../../formats/values/resources.ts";
import { HeddleError } from "../../model/errors.ts";
import { type JobId, LARGEST_JOB_ID } from "../../model/ids.ts";

export function withClientOptions(command: Command): Command {
  return command
    .option("--url <url>", "the cluster's gateway (default: $HEDDLE_URL, then the one that heddle up started)")
    .option("--token <token>", "your token (default: $HEDDLE_TOKEN, then the one that heddle up made)");
}

/** A command that talks to a cluster and reports what it hears. */
export function clientCommand(parent: Command, name: string, description: string): Command {
  return withClientOptions(parent.command(name).description(description)).option("--json", "print JSON");
}

export function clientOf(command: Command): Client {
  const { url, token } = command.optsWithGlobals();
  const client = new Client({ url, token });
  client.transport.onRetry = note;
  return client;
}

/** Makes what `parse` refuses a usage error. */
export function parsedBy<T>(parse: (text: string) => T): (text: string) => T {
  return (text) => {
    try {
      return parse(text);
    } catch (error) {
      throw error instanceof HeddleError ? new InvalidArgumentError(error.message) : error;
    }
  };
}

export function wholeNumber(least: number, most: number): (text: string) => number {
  return (text) => {
    if (/^-?\d+$/.test(text) && Number(text) >= least && Number(text) <= most) return Number(text);
    throw new InvalidArgumentError(`Give a whole number from ${least} to ${most}.`);
  };
}

export function jobId(text: string): JobId {
  if (/^[1-9]\d*$/.test(text.trim()) && Number(text) <= LARGEST_JOB_ID) return Number(text);
  throw new InvalidArgumentError("A job's id is a number, as heddle jobs shows it.");
}

export function resourcesOption(description: string): Option {
  return new Option("-r, --resources <list>", description).argParser(parsedBy(parseResources));
}

export function portOption(): Option {
  return new Option("--port <port>", "the gateway's port; 0 picks a free one")
    .argParser(wholeNumber(0, 65_535))
    .default(8088);
}
