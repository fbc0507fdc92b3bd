import { sinkNames } from "../../app/delivery/open-sinks.js";
import { withLedger } from "../../app/open.js";
import { type LedgerStatus, readStatus, type SinkStatus } from "../../ledger/status.js";
import { breakdown, counted, grouped, printJson, printLines } from "../output.js";
import type { Call } from "../program.js";

export async function status({ options, config: load }: Call): Promise<undefined> {
  const config = await load();
  const stored = await withLedger(config, "existing", readStatus);
  const names = sinkNames(config);
  const ledger = { ...stored, sinks: stored.sinks.map((sink) => ({ ...sink, configured: names.includes(sink.name) })) };
  await (options.json ? printJson(ledger) : printLines(statusText(ledger)));
}

const row = (name: string, text: string) => `${name.padEnd(12)}${text}`;
const total = (count: number, parts: Record<string, number>) =>
  count > 0 ? `${grouped(count)}: ${breakdown(parts)}` : "none";

export function statusText(ledger: LedgerStatus): string[] {
  const { sessions, checkpoint, streams, files, sinks } = ledger;
  const resent = ledger.resent > 0 ? `; ${ledger.resent} more were sent again, and are stored once` : "";
  return [
    row("Records", `${grouped(ledger.records)}, with ${counted(ledger.steps, "step")}${resent}`),
    row("Sessions", total(sessions, ledger.verdicts)),
    row("Outcomes", breakdown(ledger.outcomes)),
    row("Findings", breakdown(ledger.findings)),
    row("Quarantine", total(ledger.quarantined, ledger.quarantine)),
    row(
      "Checkpoint",
      checkpoint
        ? `${checkpoint.size} of ${counted(ledger.batches, "batch", "batches")}, signed at ${checkpoint.signed_at?.toISOString()} as ${checkpoint.origin}`
        : "none: nothing is anchored",
    ),
    ...(files > 0 ? [row("Source", counted(files, "file"))] : []),
    ...streams.map(({ name, next }) =>
      row("Source", `${name}: ${next === null ? "replaced by a new topic" : `next offset ${next}`}`),
    ),
    ...sinks.flatMap(sinkLines),
  ];
}

function sinkLines({
  name,
  delivered,
  filtered,
  set_aside,
  waiting,
  ...sink
}: SinkStatus & { configured?: boolean }): string[] {
  const lag = waiting > 0 ? `, ${sink.lag_seconds} s behind` : "";
  const lines = [row("Sink", `${name}: ${breakdown({ delivered, filtered, "set aside": set_aside, waiting })}${lag}`)];
  if (sink.configured === false && !sink.active)
    lines.push(row("", "not configured here, and no worker delivers to it"));
  if (set_aside > 0)
    lines.push(row("", `to send what is set aside again: acs-trail replay --sink ${name} --set-aside`));
  if (sink.last_error)
    lines.push(
      row(
        "",
        `${sink.held ? "HELD; last error at" : "last error at"} ${sink.last_error_at?.toISOString()}: ${sink.last_error}`,
      ),
    );
  return lines;
}
