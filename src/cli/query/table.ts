import { createRequire } from "node:module";
import { printable } from "../../model/text.js";
import { grouped } from "../output.js";

export type Cell = string | number | null | undefined;

export interface Column<Row> {
  title: string;
  cell(row: Row): Cell;
  /** Set for text that stands for a number. Numbers themselves are always on the right. */
  right?: true;
  /** Left out when no row has a value. */
  optional?: true;
  /** Never cut, as an id that is to be copied must not be. */
  whole?: true;
}

const MAX_WIDTH = 48;
const GAP = "  ";

/** "2027-01-02 10:00:00", of an RFC 3339 time in UTC. */
export const clock = (time: string | null): string | null => time && `${time.slice(0, 10)} ${time.slice(11, 19)}`;

export function percent(share: number | null): string | null {
  if (share === null) return null;
  return share > 0 && share < 0.00005 ? "<0.01%" : `${(share * 100).toFixed(2)}%`;
}

/** ASCII, and the signs that our own cells add. */
const NARROW = /^[ -~└…]*$/;
const load = createRequire(import.meta.url);

/** The library takes longer to start than a query takes to run, so it is loaded only for other text. */
function stringWidth(text: string): number {
  return NARROW.test(text) ? text.length : (load("string-width") as typeof import("string-width")).default(text);
}

function cut(text: string): string {
  if (stringWidth(text) <= MAX_WIDTH) return text;
  let kept = "";
  for (const letter of text) {
    if (stringWidth(kept + letter) >= MAX_WIDTH) break;
    kept += letter;
  }
  return `${kept}…`;
}

function textOf(cell: Cell, whole: boolean): string {
  if (typeof cell === "number") return Number.isInteger(cell) ? grouped(cell) : String(cell);
  const text = printable(cell || "-");
  return whole ? text : cut(text);
}

/** A line of titles, and one for each row. Any text is safe in a cell. */
export function table<Row>(columns: Column<Row>[], rows: Row[]): string[] {
  const padded = columns.flatMap(({ title, cell, right, optional, whole = false }, index) => {
    const cells = rows.map(cell);
    if (optional && !cells.some(Boolean)) return [];
    const isLast = index === columns.length - 1;
    const texts = [title, ...cells.map((one) => (isLast && optional && !one ? "" : textOf(one, whole)))];
    const widths = texts.map((text) => stringWidth(text));
    const widest = widths.reduce((a, b) => Math.max(a, b));
    const onRight = right ?? cells.some((one) => typeof one === "number");
    return [
      texts.map((text, row) => {
        const room = " ".repeat(widest - (widths[row] ?? 0));
        return onRight ? room + text : text + room;
      }),
    ];
  });
  return Array.from({ length: rows.length + 1 }, (_, row) =>
    padded
      .map((texts) => texts[row])
      .join(GAP)
      .trimEnd(),
  );
}

/** The first column of a table of groups. */
export const keyColumn = (by: string): Column<{ key: string | null }> =>
  by === "time"
    ? { title: "FROM (UTC)", cell: ({ key }) => clock(key) }
    : { title: by.toUpperCase(), cell: ({ key }) => key ?? "(none)" };
