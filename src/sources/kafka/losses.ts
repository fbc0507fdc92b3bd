import type { Alarm } from "../../model/alarms.js";

export const offsetsExpired = (stream: string, from: number, start: number): Alarm => ({
  id: `offsets_expired:${stream}:${from}:${start}`,
  name: "offsets_expired",
  severity: "critical",
  message:
    `Offsets ${from} to ${start - 1} of ${stream} were deleted from Kafka before they were stored, and are lost. ` +
    `Reading goes on from offset ${start}.`,
  details: { stream, first_offset: from, last_offset: start - 1, offsets: start - from },
});

/** One for the topic, however many partitions it has. */
export const topicRemade = (topic: string, earlierId: string, id: string): Alarm => ({
  id: `topic_remade:${topic}:${id}`,
  name: "topic_remade",
  severity: "critical",
  message:
    `The Kafka topic ${topic} was deleted and made again. Whatever the old topic held that had not been stored is ` +
    "lost. The new one is read from its start.",
  details: { topic, earlier_topic_id: earlierId, topic_id: id },
});

export const partitionRewound = (stream: string, position: number): Alarm => ({
  id: `partition_rewound:${stream}`,
  name: "partition_rewound",
  severity: "critical",
  message:
    `${stream} was read up to offset ${position}, but Kafka no longer has what was read there: the partition was cut ` +
    "short or made again. Whatever it held beyond that offset is lost. It is read again from its start.",
  details: { stream, position },
});
