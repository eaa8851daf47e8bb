// What a launch script and the agent that runs it agree on.

/** The variable that names the agent's directory for YARN. */
export const YARN_DIRECTORY = "HEDDLE_YARN_DIR";
/** In that directory: a script that exports the variables that the node passes on to containers. */
export const ENVIRONMENT_FILE = "environment.sh";
/** In that directory: a directory for each application, which lasts until the application ends. */
export const APPLICATIONS = "applications";
/** In an application's directory: the token with which its reducers sign their requests. */
export const SHUFFLE_TOKEN_FILE = ".shuffle-token";

export const SHUFFLE_SERVICE = "mapreduce_shuffle";
/** Nodes that serve the node protocol have this attribute. */
export const RPC_ATTRIBUTE = "yarn-rpc";

export function quoted(text: string): string {
  return `'${text.replaceAll("'", `'\\''`)}'`;
}
