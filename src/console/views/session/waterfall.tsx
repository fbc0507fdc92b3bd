import { useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";
import type { SessionDetail } from "../../../model/answers/sessions.js";
import { place, type Range, roundOut, rowWindow, tickLabel, timeTicks } from "../../lib/scale.js";
import type { Tone } from "../../lib/words.js";
import { type Row, wantsAttention, widest } from "./rows.js";
import type { OutlineState } from "./use-outline.js";
import { rowId, WaterfallRow } from "./waterfall-row.js";

const ROW_HEIGHT = 28;
const SPARE_ROWS = 6;
const MAP_SLOTS = 200;
/** Further right, a label would be cut off. */
const LAST_TICK_PLACE = 78;

interface Props {
  session: SessionDetail;
  outline: OutlineState;
  /** The axis of time spans the rows in view, not the whole session. */
  fitsView: boolean;
}

/** Only the rows in view are in the document, so a session's length does not slow scrolling. */
export function Waterfall({ session, outline, fitsView }: Props) {
  const { rows, cursor, setCursor } = outline;
  const box = useRef<HTMLDivElement>(null);
  const [view, setView] = useState({ top: 0, height: 0 });
  const measure = () => box.current && setView({ top: box.current.scrollTop, height: box.current.clientHeight });
  useLayoutEffect(() => {
    const observer = new ResizeObserver(measure);
    if (box.current) observer.observe(box.current);
    return () => observer.disconnect();
  }, []);

  const cursorAt = useMemo(() => rows.findIndex(({ key }) => key === cursor?.key), [rows, cursor]);
  useLayoutEffect(() => {
    const list = box.current;
    if (!list || cursorAt < 0) return;
    const top = cursorAt * ROW_HEIGHT;
    const nearest = Math.min(top, Math.max(list.scrollTop, top + ROW_HEIGHT - list.clientHeight));
    const middle = top - Math.floor(list.clientHeight / ROW_HEIGHT / 2) * ROW_HEIGHT;
    if (nearest !== list.scrollTop) list.scrollTop = cursor?.isLeap ? middle : nearest;
    measure();
  }, [cursor]);

  const [from, to] = rowWindow(view.top, view.height, ROW_HEIGHT, rows.length, SPARE_ROWS);
  const whole = useMemo(() => widest(rows.map(({ range }) => range)), [rows]);
  const inView = rows.slice(...rowWindow(view.top, view.height, ROW_HEIGHT, rows.length, 0));
  const stepsInView = inView.filter(({ kind }) => kind === "step");
  const axis = fitsView
    ? roundOut(widest((stepsInView.length > 0 ? stepsInView : inView).map(({ range }) => range)))
    : whole;

  function activate(row: Row) {
    setCursor({ key: row.key });
    if (row.kind === "step") outline.select(row);
    else outline.toggle(row);
  }

  function onKeyDown(event: KeyboardEvent) {
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    const row = rows[cursorAt];
    const page = Math.floor(view.height / ROW_HEIGHT) - 1;
    const moveTo = (index: number) => {
      const target = rows[Math.max(0, Math.min(rows.length - 1, index))];
      if (target) setCursor({ key: target.key });
    };
    const action = {
      ArrowDown: () => moveTo(cursorAt + 1),
      ArrowUp: () => moveTo(cursorAt - 1),
      PageDown: () => moveTo(cursorAt + page),
      PageUp: () => moveTo(cursorAt - page),
      Home: () => moveTo(0),
      End: () => moveTo(rows.length),
      ArrowRight: () => (row?.isOpen === false ? outline.toggle(row) : row?.isOpen && moveTo(cursorAt + 1)),
      ArrowLeft: () => (row?.isOpen ? outline.toggle(row) : row?.parent && setCursor({ key: row.parent })),
      Enter: () => row && activate(row),
      " ": () => row && activate(row),
      n: () => outline.jump(1),
      p: () => outline.jump(-1),
    }[event.key];
    if (!action) return;
    event.preventDefault();
    action();
  }

  return (
    <div class="waterfall">
      <div class="line heading" aria-hidden="true">
        <span class="name">Step</span>
        <span class="verdict">Decision</span>
        <span class="outcome">Outcome</span>
        <span class="policy">Policy</span>
        <Axis range={axis} />
      </div>
      <div class="frame">
        <div
          ref={box}
          class="rows"
          role="tree"
          tabIndex={0}
          aria-label="Turns, steps and subagents"
          aria-activedescendant={cursorAt >= from && cursorAt < to ? rowId(cursorAt) : undefined}
          onScroll={measure}
          onKeyDown={onKeyDown}
        >
          <div role="none" style={{ height: `${rows.length * ROW_HEIGHT}px`, paddingTop: `${from * ROW_HEIGHT}px` }}>
            {rows.slice(from, to).map((row, offset) => (
              <WaterfallRow
                key={row.key}
                {...{ row, axis, session, outline, activate }}
                index={from + offset}
                hasCursor={from + offset === cursorAt}
              />
            ))}
          </div>
        </div>
        {rows.length * ROW_HEIGHT > view.height && <AttentionMap rows={rows} />}
      </div>
    </div>
  );
}

function Axis({ range }: { range: Range }) {
  const { step, ticks } = timeTicks(range, 4);
  return (
    <span class="time">
      {ticks
        .filter((tick) => place(tick, range) <= LAST_TICK_PLACE)
        .map((tick) => (
          <span key={tick} class="tick" style={{ left: `${place(tick, range)}%` }}>
            {tickLabel(tick, step)}
          </span>
        ))}
    </span>
  );
}

/** Beside the scroll bar: where the steps that need attention are. */
function AttentionMap({ rows }: { rows: Row[] }) {
  return useMemo(() => {
    const tones = new Map<number, Tone>();
    for (const [index, row] of rows.entries()) {
      if (!wantsAttention(row)) continue;
      const slot = Math.floor((index / rows.length) * MAP_SLOTS);
      const isMerelyOpen = row.step.outcome === "unresolved" && row.step.findings.length === 0;
      if (tones.get(slot) !== "bad") tones.set(slot, isMerelyOpen ? "plain" : "bad");
    }
    return (
      <div class="attention-map">
        {[...tones].map(([slot, tone]) => (
          <i key={slot} class={tone} style={{ top: `${place(slot, [0, MAP_SLOTS])}%` }} />
        ))}
      </div>
    );
  }, [rows]);
}
