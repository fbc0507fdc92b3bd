import { useState } from "preact/hooks";
import { compact, count, dateTime, duration } from "../lib/format.js";
import { countTicks, extent, place, type Range, tickLabel, timeTicks } from "../lib/scale.js";

export interface Series {
  /** Also names its colour in the style sheet. */
  name: string;
  label: string;
}

export interface Bucket {
  time: number;
  /** In the order of the series. */
  values: number[];
}

interface Props {
  name: string;
  series: Series[];
  buckets: Bucket[];
  bucketMs: number;
  range: Range;
  /** Shaded stretches of time. */
  bands?: { range: Range; label: string }[];
  onZoom: (range: Range) => void;
}

const sum = (values: number[]) => values.reduce((total, value) => total + value, 0);

/** Stacked bars over time. The pointer or the arrow keys read a bar; a click, a drag or Enter narrows the period. */
export function Chart({ name, series, buckets: given, bucketMs, range, bands = [], onZoom }: Props) {
  const buckets = given.filter(({ values }) => sum(values) > 0);
  const [pointed, setPointed] = useState<number>();
  const [dragFrom, setDragFrom] = useState<number>();
  const bucket = buckets.find(({ time }) => time === pointed);
  const levels = countTicks(Math.max(0, ...buckets.map(({ values }) => sum(values))));
  const heights: Range = [0, levels.at(-1) ?? 1];
  const { step, ticks } = timeTicks(range, 6);
  const chosen = (at: number): Range => [Math.min(at, dragFrom ?? at), Math.max(at, dragFrom ?? at) + bucketMs];

  const bucketUnder = (event: PointerEvent) => {
    const { left, width } = (event.currentTarget as Element).getBoundingClientRect();
    const time = range[0] + ((event.clientX - left) / width) * (range[1] - range[0]);
    const origin = buckets[0]?.time ?? 0;
    return origin + Math.floor((time - origin) / bucketMs) * bucketMs;
  };
  const leave = () => {
    setPointed(undefined);
    setDragFrom(undefined);
  };
  const onKeyDown = (event: KeyboardEvent) => {
    const index = bucket ? buckets.indexOf(bucket) : -1;
    const last = buckets.length - 1;
    const to = { ArrowLeft: index < 0 ? last : index - 1, ArrowRight: index + 1, Home: 0, End: last }[event.key];
    if (event.key === "Enter" && bucket) onZoom(chosen(bucket.time));
    if (to === undefined || event.altKey) return;
    event.preventDefault();
    setPointed(buckets[to]?.time ?? pointed);
  };

  return (
    <div class="chart">
      <div
        class="plot"
        role="application"
        tabIndex={0}
        aria-label={`${name}. The left and right arrows read each bar, and Enter narrows the period to it.`}
        onKeyDown={onKeyDown}
        onBlur={leave}
        onPointerLeave={leave}
        onPointerCancel={leave}
        onPointerMove={(event) => setPointed(bucketUnder(event))}
        onPointerDown={(event) => event.button === 0 && setDragFrom(bucketUnder(event))}
        onPointerUp={(event) => {
          const at = bucketUnder(event);
          if (dragFrom !== undefined && (at !== dragFrom || bucket)) onZoom(chosen(at));
          leave();
        }}
      >
        {levels.map((level) => (
          <div key={level} class="level" style={{ bottom: `${place(level, heights)}%` }}>
            <span>{compact(level)}</span>
          </div>
        ))}
        {bands.map((band) => (
          <div key={band.label} class="band" style={extent(band.range, range)}>
            <span>{band.label}</span>
          </div>
        ))}
        {pointed !== undefined && <div class="pointed" style={extent(chosen(pointed), range)} />}
        {buckets.map(({ time, values }) => (
          <div key={time} class="stack" style={extent([time, time + bucketMs], range)}>
            {series.map(({ name }, index) =>
              values[index] ? (
                <i key={name} class={`series-${name}`} style={{ height: `${place(values[index], heights)}%` }} />
              ) : null,
            )}
          </div>
        ))}
        {ticks.map((tick) => (
          <span key={tick} class="tick" style={{ left: `${place(tick, range)}%` }}>
            {tickLabel(tick, step)}
          </span>
        ))}
        <div aria-live="polite">{bucket && <Reading {...{ bucket, series, range }} />}</div>
      </div>
      <ul class="legend">
        {series.map(({ name, label }, index) => (
          <li key={name} class={`series-${name}`}>
            {label} <b>{count(sum(buckets.map(({ values }) => values[index] ?? 0)))}</b>
          </li>
        ))}
        <li class="muted">{duration(bucketMs)} per bar</li>
      </ul>
    </div>
  );
}

function Reading({ bucket, series, range }: { bucket: Bucket; series: Series[]; range: Range }) {
  const left = place(bucket.time, range);
  return (
    <div class={left > 50 ? "reading before" : "reading"} style={{ left: `${left}%` }}>
      <strong>{dateTime(bucket.time)} UTC</strong>
      {series.map(({ name, label }, index) => (
        <div key={name} class={`series-${name}`}>
          {label} <b>{count(bucket.values[index] ?? 0)}</b>
        </div>
      ))}
    </div>
  );
}
