import type { Command } from "commander";
import { locate } from "../../client/locate.ts";
import { signInLink } from "../../gateway/auth/sign-in-code.ts";
import { tokenIdOf } from "../../gateway/auth/tokens.ts";
import { clientCommand, clientOf } from "../parsing/options.ts";
import { report } from "../printing/report.ts";

export function register(program: Command): void {
  clientCommand(program, "console", "print a link that signs you in to the web console; it lasts an hour").action(
    async ({ json }, command: Command) => {
      // A wrong token or address is better heard of here than in the browser.
      await clientOf(command).cluster();
      const { url, token = "" } = locate(command.optsWithGlobals());
      report(json, { url: signInLink(url, token, tokenIdOf(token)) }, (link) => link.url);
    },
  );
}
