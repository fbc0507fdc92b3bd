import type { Status } from "../../model/answers/status.js";
import { Badge } from "../components/badge.js";
import { Card } from "../components/layout.js";
import { Await } from "../components/states.js";
import { type Column, Table } from "../components/table.js";
import { Text } from "../components/text.js";
import { Tile } from "../components/tile.js";
import { ago, count, dateTime, duration, MINUTE, plural, SECOND } from "../lib/format.js";
import type { Loading } from "../lib/use-load.js";
import type { Term } from "../lib/words.js";

type Sink = Status["sinks"][number];

/** Checkpoints are signed every second, and sinks are fed as fast. */
const WORRYING_MS = MINUTE;

export function CheckpointTile({ status }: { status?: Status }) {
  const label = "Last checkpoint";
  if (!status) return <Tile label={label} value="–" note="" />;
  const { checkpoint, batches } = status;
  if (!checkpoint?.signed_at)
    return <Tile label={label} value="None" tone={batches > 0 && "warn"} note="nothing is signed" />;
  const age = Date.now() - Date.parse(checkpoint.signed_at);
  // An idle ledger needs no new checkpoint, so age alone is no alarm.
  const isBehind = checkpoint.size < batches;
  return (
    <Tile
      label={label}
      value={ago(checkpoint.signed_at)}
      tone={isBehind && age > WORRYING_MS && "warn"}
      note={isBehind ? "newer records await the next one" : "covers every record"}
    />
  );
}

export function SinkLagTile({ status }: { status?: Status }) {
  const label = "Sink lag";
  if (!status?.sinks.length) return <Tile label={label} value="–" note={status ? "no sink is configured" : ""} />;
  const lag = Math.max(...status.sinks.map(({ lag_seconds }) => lag_seconds)) * SECOND;
  const troubled = status.sinks.filter(({ held, failing_since }) => held || failing_since).length;
  return (
    <Tile
      label={label}
      value={lag === 0 ? "None" : duration(lag)}
      tone={troubled > 0 ? "bad" : lag > WORRYING_MS && "warn"}
      note={
        troubled > 0 ? `${plural(troubled, "sink")} not delivering` : `worst of ${plural(status.sinks.length, "sink")}`
      }
    />
  );
}

function stateOf({ held, failing_since, waiting, active }: Sink): Term {
  if (held) return { label: "Held", tone: "bad", means: "It needs an operator: run acs-trail status." };
  if (failing_since) return { label: "Failing", tone: "bad", means: `Since ${dateTime(failing_since)} UTC.` };
  if (waiting === 0) return { label: "Caught up", tone: "good", means: "No event waits for it." };
  if (!active) return { label: "No worker", tone: "warn", means: "Events wait, and no worker is delivering them." };
  return { label: "Delivering", tone: "info", means: "A worker is delivering the events that wait." };
}

const COLUMNS: Column<Sink>[] = [
  { title: "Sink", cell: ({ name }) => <Text value={name} /> },
  { title: "State", cell: (sink) => <Badge term={stateOf(sink)} /> },
  { title: "Delivered", kind: "number", cell: ({ delivered }) => count(delivered) },
  { title: "Waiting", kind: "number", cell: ({ waiting }) => count(waiting) },
  { title: "Set aside", kind: "number", cell: ({ set_aside }) => count(set_aside) },
  { title: "Lag", kind: "number", cell: ({ lag_seconds }) => `${count(lag_seconds)} s` },
];

export const Sinks = ({ status }: { status: Loading<Status> }) => (
  <Card
    title="Pipeline"
    aside={
      status.data && (
        <span class="muted">
          {plural(status.data.records, "record")} stored, {count(status.data.quarantined)} quarantined
        </span>
      )
    }
  >
    <Await loading={status}>
      {({ sinks }) =>
        sinks.length > 0 ? (
          <Table name="Sinks" columns={COLUMNS} rows={sinks} />
        ) : (
          <p class="card-foot muted">No sink is configured, so events stay in the ledger.</p>
        )
      }
    </Await>
  </Card>
);
