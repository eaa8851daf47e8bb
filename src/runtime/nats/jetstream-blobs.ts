import { Readable } from "node:stream";
import { type NatsConnection, type ObjectInfo, type ObjectStore, StorageType } from "nats";
import { encodeToken } from "../../model/ids.ts";
import type { BlobInfo, Blobs } from "../ports.ts";
import type { NatsSettings } from "./connection.ts";

/** Blobs in a JetStream object store. */
export class JetStreamBlobs implements Blobs {
  private readonly connection: NatsConnection;
  private readonly settings: NatsSettings;
  private opened: Promise<ObjectStore> | undefined;

  constructor(connection: NatsConnection, settings: NatsSettings) {
    this.connection = connection;
    this.settings = settings;
  }

  async put(name: string, content: AsyncIterable<Uint8Array> | Iterable<Uint8Array>): Promise<BlobInfo> {
    const stream = Readable.toWeb(Readable.from(content)) as Parameters<ObjectStore["put"]>[1];
    return infoOf(await (await this.store()).put({ name }, stream));
  }

  async get(name: string): Promise<AsyncIterable<Uint8Array> | undefined> {
    return (await (await this.store()).get(name))?.data;
  }

  async list(prefix: string): Promise<BlobInfo[]> {
    const all = await (await this.store()).list();
    return all
      .filter(({ name }) => name.startsWith(prefix))
      .map(infoOf)
      .sort((a, b) => (a.name < b.name ? -1 : 1));
  }

  async delete(name: string): Promise<void> {
    await (await this.store()).delete(name);
  }

  private store(): Promise<ObjectStore> {
    if (!this.opened) {
      const { cluster, replicas } = this.settings;
      const { views } = this.connection.jetstream();
      // The client reads `replicas`, but also copies every enumerable option into the stream's configuration, where
      // servers from 2.12 on refuse a field that they do not know.
      const options = Object.defineProperty({ storage: StorageType.File }, "replicas", { value: replicas });
      this.opened = views.os(`heddle_${encodeToken(cluster)}`, options);
      this.opened.catch(() => {
        this.opened = undefined;
      });
    }
    return this.opened;
  }
}

function infoOf({ name, size, mtime }: ObjectInfo): BlobInfo {
  return { name, size, storedAt: Date.parse(mtime) };
}
