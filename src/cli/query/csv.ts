import { stringify } from "csv-stringify/sync";
import { printable } from "../../model/text.js";

/** A spreadsheet may trim a cell before it looks for a formula, which the library's guard does not allow for. */
const asText = (text: string) => printable(text).replace(/^\s+[=+\-@]/, "'$&");

/** `fields` may name nested members, as `outcomes.decided` does. Lists and objects are JSON. */
export const csv = (rows: object[], fields: string[], header: boolean): string =>
  stringify(rows, {
    columns: fields,
    header,
    escape_formulas: true,
    // Where the comma is the decimal mark, spreadsheets split cells at semicolons.
    quoted_match: ";",
    cast: { string: asText, boolean: String, object: (value) => asText(JSON.stringify(value)) },
  });
