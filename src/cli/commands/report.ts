import { writeFile } from "node:fs/promises";
import { getReport } from "../../app/query/report.js";
import { reportQuery } from "../../model/answers/report.js";
import { reasonOf, UserError } from "../../model/errors.js";
import { printJson, printLines, write } from "../output.js";
import { inputOf, limitsOf, type QueryCall } from "../query/call.js";
import { withStore } from "../query/store.js";
import { reportPage } from "../report/page.js";
import { reportText } from "../report/text.js";

export function report(call: QueryCall<{ html?: string | true }>): Promise<number> {
  const input = inputOf(reportQuery, call);
  const { json, html } = call.options;
  return withStore(call, async (database) => {
    const result = await getReport(database, input, limitsOf(call));
    if (json) await printJson(result);
    else if (html === undefined) for (const lines of reportText(result)) await printLines(lines);
    else if (html === true || html === "-") for (const part of reportPage(result)) await write(part);
    else {
      await writeFile(html, reportPage(result)).catch((error) => {
        throw new UserError(`The page cannot be written to ${html}: ${reasonOf(error)}`);
      });
    }
  });
}
