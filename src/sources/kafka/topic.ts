import kafkajs, { type Broker, type Cluster } from "kafkajs";
import { replaceBatchLoop } from "./batches.js";
import { type Client, createClient, METADATA_MAX_AGE_MS } from "./client.js";
import { registerCodecs } from "./codecs.js";
import type { Fetched } from "./fetched.js";
import { errorType, isMissingTopic } from "./problems.js";
import type { KafkaSettings } from "./settings.js";
import { topicIdAt } from "./topic-id.js";

const READ_COMMITTED = 1;
/** For each broker, however many partitions it leads. A larger first batch is still returned whole. */
const FETCH_BYTES = 4 << 20;
const FETCH_BYTES_PER_PARTITION = 2 << 20;
const FETCH_WAIT_MS = 500;

registerCodecs();
replaceBatchLoop();

/** The offsets that can be read: from `start` up to the last stable offset, which is `end`. */
export interface Range {
  start: number;
  end: number;
}

interface Connection {
  client: Client;
  cluster: Cluster;
}

type CoordinatorFinder = Broker & { findGroupCoordinator(group: { groupId: string }): Promise<unknown> };

/** The requests that read one topic. Each is tried once: after a failure, the next starts from new connections. */
export class Topic {
  private current: Connection | undefined;
  private readonly clients = new Set<Client>();
  private isClosed = false;

  constructor(private readonly settings: KafkaSettings) {
    this.current = this.newConnection();
  }

  /** Rejects unless a broker answers at its advertised address and lets us use the topic and the group. */
  async checkAccess(): Promise<void> {
    await this.request(async (cluster) => {
      const broker = (await cluster.findBroker({ nodeId: String(cluster.getNodeIds()[0]) })) as CoordinatorFinder;
      await broker.findGroupCoordinator({ groupId: this.settings.group }).catch((error: unknown) => {
        // A new cluster chooses its coordinators at the first request for one.
        if (errorType(error) !== "GROUP_COORDINATOR_NOT_AVAILABLE") throw error;
      });
    }).catch((error: unknown) => {
      if (!isMissingTopic(error)) throw error;
    });
  }

  /** The id of the broker that leads each partition. */
  leaders(): Promise<Map<number, number>> {
    return this.request(async (cluster) => {
      const partitions = cluster.findTopicPartitionMetadata(this.settings.topic);
      return new Map(partitions.map(({ partitionId, leader }) => [partitionId, leader]));
    });
  }

  /** Of the given partitions, or of all. */
  ranges(only?: number[]): Promise<Map<number, Range>> {
    const { topic } = this.settings;
    return this.request(async (cluster) => {
      const ids = only ?? cluster.findTopicPartitionMetadata(topic).map(({ partitionId }) => partitionId);
      const offsets = async (fromBeginning: boolean) => {
        const partitions = ids.map((partition) => ({ partition }));
        const answers = await cluster.fetchTopicsOffset([{ topic, partitions, fromBeginning }]);
        return answers.flatMap((answer) => answer.partitions);
      };
      const starts = new Map((await offsets(true)).map(({ partition, offset }) => [partition, Number(offset)]));
      const ends = await offsets(false);
      return new Map(
        ends.map(({ partition, offset }) => [partition, { start: starts.get(partition) ?? 0, end: Number(offset) }]),
      );
    });
  }

  /** As the broker knows it now. An id is never used again, so what it sent earlier was of no later topic. */
  id(leader: number): Promise<string | undefined> {
    return this.request(async (cluster) =>
      topicIdAt(await cluster.findBroker({ nodeId: String(leader) }), this.settings.topic),
    );
  }

  fetch(leader: number, positions: { partition: number; position: number }[]): Promise<Fetched[]> {
    const partitions = positions.map(({ partition, position }) => ({
      partition,
      fetchOffset: String(position),
      maxBytes: FETCH_BYTES_PER_PARTITION,
    }));
    return this.request(async (cluster) => {
      const broker = await cluster.findBroker({ nodeId: String(leader) });
      const { responses }: { responses: { partitions: Fetched[] }[] } = await broker.fetch({
        topics: [{ topic: this.settings.topic, partitions }],
        isolationLevel: READ_COMMITTED,
        maxBytes: FETCH_BYTES,
        maxWaitTime: FETCH_WAIT_MS,
      });
      return responses.flatMap((response) => response.partitions);
    });
  }

  close(): void {
    this.isClosed = true;
    for (const client of this.clients) client.destroy();
  }

  private async request<T>(send: (cluster: Cluster) => Promise<T>): Promise<T> {
    if (this.isClosed) throw new Error("The Kafka source has stopped.");
    this.current ??= this.newConnection();
    const connection = this.current;
    const { cluster } = connection;
    try {
      await cluster.connect();
      await cluster.addTargetTopic(this.settings.topic);
      await cluster.refreshMetadataIfNecessary();
      return await send(cluster);
    } catch (error) {
      // kafkajs would keep stale leaders, and a socket that has gone silent.
      if (this.current === connection) void this.retire(connection);
      throw error;
    }
  }

  /** Requests in flight to the other brokers may finish first. */
  private async retire({ client, cluster }: Connection): Promise<void> {
    this.current = undefined;
    await cluster.disconnect();
    client.destroy();
    this.clients.delete(client);
  }

  private newConnection(): Connection {
    const client = createClient(this.settings);
    this.clients.add(client);
    let cluster!: Cluster;
    // kafkajs shows its broker-level API only to a partition assigner. This consumer never runs.
    client.kafka.consumer({
      groupId: this.settings.group,
      allowAutoTopicCreation: false,
      metadataMaxAge: METADATA_MAX_AGE_MS,
      partitionAssigners: [
        (context) => {
          cluster = context.cluster;
          return kafkajs.PartitionAssigners.roundRobin(context);
        },
      ],
    });
    return { client, cluster };
  }
}
