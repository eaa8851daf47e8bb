/** What a task's shell has to say about the start, before it becomes the task's command. */
export interface StartReport {
  /** The task runs, but not quite as its owner asked. */
  notice?: string;
  /** Why the command could not be started. */
  error?: string;
  /** The same, where the node is to blame. */
  fault?: string;
}

const LONGEST_MESSAGE = 1000;

/** The format for `printf` that adds a message to the report. It ends in NUL, since a path may hold any other byte. */
export function reportFormat(kind: keyof StartReport): string {
  return `'${kind}:%s\\0'`;
}

export function parseStartReport(text: string): StartReport {
  const report: StartReport = {};
  for (const entry of text.split("\0")) {
    // A task that an agent of release 0.1 has started writes a bare error.
    const [, kind = "error", message = ""] = /^(?:(notice|error|fault):)?(.*)$/s.exec(entry) ?? [];
    if (message === "") continue;
    const earlier = kind === "notice" && report.notice ? `${report.notice}; ` : "";
    report[kind as keyof StartReport] = `${earlier}${message.trim()}`.slice(0, LONGEST_MESSAGE);
  }
  return report;
}
