/** A file's text, with the name by which messages call it. */
export interface SourceFile {
  name?: string;
  text: string;
}

/** A queue file, and the yarn-site.xml and resource-types.xml that go with it. */
export interface QueueFiles extends SourceFile {
  site?: SourceFile[];
}
