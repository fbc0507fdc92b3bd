import type { NoticeEvent } from "./event.js";

/** The notices that tell of loss upstream. docs/operations.md says what to do about each. */
export const ALARM_NAMES = ["offsets_expired", "topic_remade", "partition_rewound", "source_quiet"] as const;

export type Alarm = Omit<NoticeEvent, "kind" | "time" | "name"> & { name: (typeof ALARM_NAMES)[number] };
