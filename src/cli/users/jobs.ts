import { type Command, Option } from "commander";
import { note } from "../../deploy/io/notes.ts";
import { parseResources } from "../../formats/values/resources.ts";
import { parsePastMs } from "../../formats/values/time.ts";
import { JOB_STATES } from "../../model/job.ts";
import { formatResources } from "../../model/resources.ts";
import { clientCommand, clientOf, parsedBy, wholeNumber } from "../parsing/options.ts";
import { jobTable } from "../printing/job-table.ts";
import { noteUnknownQueue } from "../printing/queue-usage.ts";
import { report } from "../printing/report.ts";

const EXAMPLES = `
Examples:
  heddle jobs --user ana --state failed --since 7d
  heddle jobs --name 'train-*' --tag nightly
  heddle jobs --over memory=64Gi,vcores=16`;

export function register(program: Command): void {
  const moment = parsedBy((text) => parsePastMs(text, Date.now()));
  const amounts = parsedBy((text) => formatResources(parseResources(text)));
  clientCommand(program, "jobs", "search jobs, finished or not, newest first")
    .option("--user <user>", "only this user's")
    .option("-q, --queue <queue>", "only those in or below this queue")
    .addOption(new Option("--state <state>", "only those in this state").choices(JOB_STATES))
    .option("--name <pattern>", "only those of this name; * stands for any text")
    .option("--tag <tag>", "only those with this tag")
    .option("--since <time>", "submitted since then: a duration ago, or a date", moment)
    .option("--until <time>", "submitted before then", moment)
    .option("--over <resources>", "only running jobs that were granted more than any of these", amounts)
    .option("--limit <count>", "jobs a page", wholeNumber(1, 10_000), 100)
    .option("--page <next>", "the page that an earlier one named")
    .addHelpText("after", EXAMPLES)
    .action(async ({ json, url: _url, token: _token, ...query }, command: Command) => {
      const page = await clientOf(command).jobs(query);
      report(json, page, ({ jobs }) => jobTable(jobs));
      if (page.jobs.length === 0) await noteUnknownQueue(clientOf(command), query.queue);
      if (page.next && !json) note(`there are more; add --page ${page.next}`);
    });
}
