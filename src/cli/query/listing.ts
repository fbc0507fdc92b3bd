import { MAX_PAGE, type Page } from "../../model/answers/common.js";
import { terminalSafe } from "../../model/text.js";
import { grouped, terminalLog as log, printLines, write } from "../output.js";

export interface Format {
  json?: boolean;
  csv?: boolean;
  limit?: number;
}

export interface Listing<Item> {
  page(paging: { limit: number; cursor?: string }): Promise<Page<Item>>;
  /** How many a terminal gets when no limit is given. JSON and CSV get all. */
  usual: number;
  /** The columns of CSV. */
  fields: string[];
  /** For a terminal. */
  lines(items: Item[]): string[];
  /** What to say when there is nothing. */
  none: string;
}

/** Prints a list as the options ask. If it stops short of the end, it says so. */
export async function printListing<Item extends object>(listing: Listing<Item>, format: Format): Promise<void> {
  const limit = format.limit ?? (format.json || format.csv ? Number.POSITIVE_INFINITY : listing.usual);
  let isCut = false;
  async function* pages(): AsyncGenerator<Item[]> {
    for (let [left, cursor] = [limit, undefined as string | undefined]; left > 0; ) {
      const { items, next } = await listing.page({ limit: Math.min(left, MAX_PAGE), cursor });
      yield items;
      isCut = next !== null;
      if (next === null) return;
      [left, cursor] = [left - items.length, next];
    }
  }
  if (format.json) await printArray(pages());
  else if (format.csv) await printCsv(pages(), listing.fields);
  else for await (const items of pages()) await printLines(items.length > 0 ? listing.lines(items) : [listing.none]);
  if (isCut) log.warn(`Only the first ${grouped(limit)} are shown. Give a larger --limit, or --limit all.`);
}

/** One item a line, so that a list of any length takes little memory. */
async function printArray(pages: AsyncIterable<object[]>): Promise<void> {
  let before = "[\n";
  for await (const items of pages) {
    if (items.length === 0) continue;
    await write(before + items.map((item) => `  ${terminalSafe(JSON.stringify(item))}`).join(",\n"));
    before = ",\n";
  }
  await write(before === "[\n" ? "[]\n" : "\n]\n");
}

async function printCsv(pages: AsyncIterable<object[]>, fields: string[]): Promise<void> {
  const { csv } = await import("./csv.js");
  let isFirst = true;
  for await (const items of pages) {
    await write(csv(items, fields, isFirst));
    isFirst = false;
  }
}

/** What goes with a list: under a table, and on stderr beside JSON or CSV. */
export async function printNotes(notes: string[], { json, csv }: Format): Promise<void> {
  if (json || csv) for (const note of notes) log.info(note);
  else await printLines(["", ...notes]);
}
