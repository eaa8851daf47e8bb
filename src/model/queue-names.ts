/** Whether the queue at `path` is meant by `name`: its full path, an ancestor's path, or its own last part. */
export function isInQueue(path: string, name: string): boolean {
  return path === name || path.startsWith(`${name}.`) || path.endsWith(`.${name}`);
}
