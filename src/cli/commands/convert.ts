import { loadChecking } from "../../app/checking.js";
import { Conversion, ocsfTarget, otlpTarget } from "../../app/convert.js";
import { rawsOfFiles } from "../../app/file-records.js";
import { EXIT } from "../../model/errors.js";
import { terminalSafe } from "../../model/text.js";
import { otlpResource } from "../../sinks/otlp-settings.js";
import { inputFiles } from "../inputs.js";
import { badRecordReporter, clearProgress, counted, terminalLog, write } from "../output.js";
import type { Call } from "../program.js";

export async function convert({ args, options, config: load }: Call<{ to: "ocsf" | "otlp" }>): Promise<number> {
  const config = await load();
  const checking = await loadChecking(config);
  const { paths, onBytes } = await inputFiles(args, "Converting");
  const target =
    options.to === "ocsf" ? ocsfTarget({ allowClass: config.ocsf.allow_class }) : otlpTarget(otlpResource(process.env));
  const reportBad = badRecordReporter(terminalLog, "is left out");
  let unreadable = 0;
  const conversion = new Conversion(target, checking, (origin, problem) => {
    unreadable++;
    reportBad(origin, problem);
  });
  try {
    for await (const lines of conversion.lines(rawsOfFiles(paths, onBytes))) {
      const text = `${lines.join("\n")}\n`;
      await write(process.stdout.isTTY ? terminalSafe(text) : text);
    }
  } finally {
    clearProgress();
  }
  const broken = conversion.brokenSessions;
  if (broken > 0)
    terminalLog.warn(`The record of ${counted(broken, "session")} is broken; "acs-trail verify" says where.`);
  if (unreadable === 0) return EXIT.passed;
  terminalLog.error(`${counted(unreadable, "record")} could not be read.`);
  return EXIT.unproven;
}
