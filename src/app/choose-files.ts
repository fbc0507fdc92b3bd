import { Readable } from "node:stream";
import { asObject } from "../acs/json.js";
import { decode } from "../decode/decode.js";
import type { Message } from "../decode/message.js";
import { markOf } from "../model/mark.js";
import { parseTime } from "../model/time.js";
import { listFiles } from "../sources/file/list.js";
import { readRecords } from "../sources/file/records.js";
import { sizeOf } from "./file-records.js";

/** A log can start with a torn line, or share stderr with other output. */
const RECORDS_TO_TRY = 50;
const FILES_AT_ONCE = 4;
type Order = [rank: number, time: number, seq: number, mark: string];
const FIRST: Order = [0, 0, 0, ""];
const ORDER = ["messages", "entries", "statements"];

/**
 * The files to read, in an order that depends only on what they hold: ACS messages before what other logs say about
 * them, and earlier before later. A file that is named is always read; one in a folder, only if it is a log.
 */
export async function chooseFiles(args: string[]): Promise<{ paths: string[]; skipped: string[] }> {
  const chosen: { path: string; order: Order }[] = [];
  const skipped: string[] = [];
  const listed = await Promise.all(args.map((arg) => listFiles([arg])));
  if (args.length === 1 && listed[0]?.[0] === args[0]) return { paths: args, skipped };

  const named = new Set(args);
  const look = async (path: string) => {
    const order = await orderOf(path);
    if (Array.isArray(order)) return { path, order };
    return { path, order: order === "no_log" && !named.has(path) ? undefined : FIRST };
  };
  for await (const { path, order } of Readable.from(new Set(listed.flat())).map(look, { concurrency: FILES_AT_ONCE })) {
    if (order) chosen.push({ path, order });
    else skipped.push(path);
  }
  chosen.sort(
    ({ order: a }, { order: b }) =>
      a[0] - b[0] || a[1] - b[1] || a[2] - b[2] || Number(a[3] > b[3]) - Number(a[3] < b[3]),
  );
  return { paths: chosen.map(({ path }) => path), skipped };
}

/** "unknown" for a pipe, which can be read only once, and for a file whose fault is reported when it is read. */
async function orderOf(path: string): Promise<Order | "unknown" | "no_log"> {
  if ((await sizeOf(path)) === undefined) return "unknown";
  let tried = 0;
  try {
    for await (const records of readRecords(path)) {
      for (const record of records) {
        const { format, messages, seq = 0 } = decode(record);
        const time = (messages[0] && timeOf(messages[0])) ?? 0;
        if (format) return [ORDER.indexOf(format.holds), time, seq, markOf(record.bytes)];
        if (++tried === RECORDS_TO_TRY) return "no_log";
      }
    }
    return "no_log";
  } catch {
    return "unknown";
  }
}

function timeOf(message: Message): number | undefined {
  if (message.kind === "exchange") return message.observedAt ?? parseTime(asObject(message.request.params).timestamp);
  if (message.kind === "request") return parseTime(asObject(message.envelope.params).timestamp);
  return "time" in message ? message.time : undefined;
}
