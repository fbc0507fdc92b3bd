import type { SessionDetail } from "../../../model/answers/sessions.js";
import { Icon } from "../../components/icon.js";
import { Busy, Empty, Problem } from "../../components/states.js";
import { count, plural } from "../../lib/format.js";
import { hrefWith, setParams } from "../../lib/navigation.js";
import type { Params } from "../../lib/route.js";
import type { OutlineState } from "./use-outline.js";
import { MOST_STEPS } from "./use-steps.js";
import { Waterfall } from "./waterfall.js";

/** In a longer session, every bar on an axis of the whole would be a sliver. */
const MOST_ROWS_ON_ONE_AXIS = 60;

interface Props {
  session: SessionDetail;
  outline: OutlineState;
  params: Params;
}

export function Timeline({ session, outline, params }: Props) {
  const attention = outline.attention.length;
  const fitsView = params.axis ? params.axis === "view" : session.rows > MOST_ROWS_ON_ONE_AXIS;
  const isNarrowed = params.show === "attention";
  const loaded = outline.sessions.get(session.session_id);
  return (
    <section class="card timeline" aria-label="Timeline">
      <div class="row toolbar">
        <input
          type="search"
          aria-label="Filter the steps"
          placeholder="Filter by tool, decision, policy…"
          value={params.q ?? ""}
          onInput={(event) => setParams({ q: event.currentTarget.value }, { replace: true })}
        />
        <button
          type="button"
          aria-pressed={isNarrowed}
          onClick={() => setParams({ show: isNarrowed ? "" : "attention" })}
        >
          Needs attention: {count(attention)}
        </button>
        {([-1, 1] as const).map((direction) => {
          const label = `${direction > 0 ? "Next" : "Previous"} step that needs attention`;
          return (
            <button
              key={direction}
              type="button"
              class="square"
              aria-label={label}
              title={`${label} (${direction > 0 ? "n" : "p"})`}
              disabled={attention === 0}
              onClick={() => outline.jump(direction)}
            >
              <Icon name={direction > 0 ? "down" : "up"} />
            </button>
          );
        })}
        <button type="button" class="apart" onClick={() => outline.foldAll(!outline.hasClosedTurns)}>
          {outline.hasClosedTurns ? "Open turns" : "Fold turns"}
        </button>
        <select
          aria-label="The axis of time spans"
          value={fitsView ? "view" : "session"}
          onChange={(event) => setParams({ axis: event.currentTarget.value }, { replace: true })}
        >
          <option value="session">Axis: whole session</option>
          <option value="view">Axis: rows in view</option>
        </select>
      </div>
      {outline.rows.length > 0 ? (
        <Waterfall session={session} outline={outline} fitsView={fitsView} />
      ) : outline.isLoading ? (
        <Busy />
      ) : outline.error ? null : loaded?.steps.length ? (
        <Empty title="No step matches">
          <a href={hrefWith({ q: undefined, show: undefined })}>Show all steps</a>
        </Empty>
      ) : (
        <Empty title="This session has no steps" />
      )}
      {outline.error && <Problem error={outline.error} retry={outline.retry} />}
      <p class="row card-foot muted">
        <span role="status">
          {loaded?.cursor
            ? loaded.steps.length >= MOST_STEPS
              ? `Only the first ${count(loaded.steps.length)} of ${count(session.rows)} requests are listed. acs-trail show lists all.`
              : `Loaded ${count(loaded.steps.length)} of ${count(session.rows)} requests…`
            : outline.isLoading
              ? "Loading…"
              : `${plural(loaded?.steps.length ?? 0, "request")}. Times in UTC.`}
        </span>
        <span class="apart keys">
          <kbd>↑</kbd> <kbd>↓</kbd> move · <kbd>←</kbd> <kbd>→</kbd> fold · <kbd>Enter</kbd> open · <kbd>n</kbd>{" "}
          <kbd>p</kbd> next, previous to look at
        </span>
      </p>
    </section>
  );
}
