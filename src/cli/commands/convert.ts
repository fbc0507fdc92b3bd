import { loadChecking } from "../../app/checking.js";
import { rawsOfFiles } from "../../app/file-records.js";
import { EXIT } from "../../app/verify/report.js";
import { MemoryDesk } from "../../audit/memory-desk.js";
import { assess, hasVerdict } from "../../audit/verdict.js";
import { toOcsf } from "../../map/ocsf.js";
import { toOtlpJson } from "../../map/otlp-json.js";
import { toSpans } from "../../map/spans.js";
import type { Event } from "../../model/event.js";
import { otlpResource } from "../../sinks/otlp-settings.js";
import { inputFiles } from "../inputs.js";
import { badRecordReporter, clearProgress, counted, terminalLog, terminalSafe, write } from "../output.js";
import type { Call } from "../program.js";

/** Keeps a line, which is one export request, far below a receiver's limit. */
const EVENTS_AT_ONCE = 256;
const MAX_REQUEST_LENGTH = 3_000_000;

export async function convert({ args, options, config: load }: Call<{ to: "ocsf" | "otlp" }>): Promise<number> {
  const config = await load();
  const { keyring, policy, rules } = await loadChecking(config);
  const { paths, onBytes } = await inputFiles(args, "Converting");
  const render =
    options.to === "ocsf" ? ocsfLines({ allowClass: config.ocsf.allow_class }) : otlpLines(otlpResource(process.env));
  const reportBad = badRecordReporter(terminalLog, "is left out");
  const events: Event[] = [];
  const desk = new MemoryDesk((event) => events.push({ ...event, view: { withoutLedger: true } }), rules);
  const flush = async (least: number) => {
    let start = 0;
    for (; events.length - start >= least; start += EVENTS_AT_ONCE) {
      const text = render(events.slice(start, start + EVENTS_AT_ONCE));
      await write(process.stdout.isTTY ? terminalSafe(text) : text);
    }
    events.splice(0, start);
  };

  let unreadable = 0;
  try {
    for await (const raws of rawsOfFiles(paths, onBytes)) {
      for (const raw of raws) {
        const { problem } = desk.take(raw, keyring, policy);
        if (!problem) continue;
        unreadable++;
        reportBad(raw.origin, problem);
      }
      // Requests are always cut at the same events, so the output does not depend on how the input was read.
      await flush(options.to === "ocsf" ? 1 : EVENTS_AT_ONCE);
    }
  } finally {
    desk.finish();
    await flush(1);
    clearProgress();
  }
  const broken = [...desk.sessions()].filter((session) => hasVerdict(session) && assess(session).verdict === "broken");
  if (broken.length > 0)
    terminalLog.warn(`The record of ${counted(broken.length, "session")} is broken; "acs-trail verify" says where.`);
  if (unreadable === 0) return EXIT.passed;
  terminalLog.error(`${counted(unreadable, "record")} could not be read.`);
  return EXIT.unproven;
}

const ocsfLines = (options: Parameters<typeof toOcsf>[1]) => (events: Event[]) => {
  let text = "";
  for (const event of events) for (const ocsf of toOcsf(event, options)) text += `${JSON.stringify(ocsf)}\n`;
  return text;
};

const otlpLines = (resource: Record<string, string>) =>
  function render(events: Event[]): string {
    const spans = events.flatMap(toSpans);
    const line = spans.length > 0 ? `${JSON.stringify(toOtlpJson(spans, resource))}\n` : "";
    const half = events.length >> 1;
    return line.length <= MAX_REQUEST_LENGTH || half === 0
      ? line
      : render(events.slice(0, half)) + render(events.slice(half));
  };
