import type { GatewayPlugin } from "../../gateway/plugins/plugin.ts";
import { fromXml } from "./rest/formats.ts";
import { yarnRoutes } from "./rest/index.ts";
import { refuse } from "./rest/resource.ts";
import { RpcError } from "./rpc/exceptions.ts";

/** What YARN adds to a gateway's HTTP port. What few requests need is loaded on first use. */
export const yarnPlugin: GatewayPlugin = {
  routes: yarnRoutes,
  dialect: {
    pathPrefix: "/ws/",
    refuse,
    bodyTypes: ["application/xml", "text/xml"],
    parseBody: fromXml,
    // The code that translates YARN's records is shared with its RPC, and refuses in those terms.
    isBadRequest: (error) => error instanceof RpcError,
  },
  loadXmlQueueReader: async () => (await import("./config/queue-file.ts")).readYarnQueueFiles,
  issueHadoopToken: async (...input) => (await import("./user-token.ts")).issueUserToken(...input),
};
