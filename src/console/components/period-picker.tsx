import { useState } from "preact/hooks";
import { dateTime, HOUR } from "../lib/format.js";
import { setParams } from "../lib/navigation.js";
import { ALL_TIME, PERIODS } from "../lib/period.js";
import type { Params } from "../lib/route.js";
import { refresh } from "../lib/use-load.js";
import { Icon } from "./icon.js";

const CUSTOM = "custom";

export function PeriodPicker({ period: { since = ALL_TIME, until } }: { period: Params }) {
  const isCustom = until !== undefined || !Object.hasOwn(PERIODS, since);
  const choose = (choice: string) =>
    setParams({
      since: choice === CUSTOM ? `${dateTime(Date.now() - HOUR).replace(" ", "T")}Z` : choice,
      until: undefined,
      cursor: undefined,
    });
  return (
    <div class="row">
      {isCustom && <Bounds key={`${since} ${until}`} since={since === ALL_TIME ? "" : since} until={until ?? ""} />}
      <span class="muted">Times in UTC</span>
      <select
        aria-label="Period"
        value={isCustom ? CUSTOM : since}
        onChange={(event) => choose(event.currentTarget.value)}
      >
        {Object.entries({ ...PERIODS, [CUSTOM]: "Custom period" }).map(([value, label]) => (
          <option key={value} value={value}>
            {label}
          </option>
        ))}
      </select>
      <button type="button" class="square" aria-label="Refresh" title="Refresh" onClick={refresh}>
        <Icon name="refresh" />
      </button>
    </div>
  );
}

/** Text fields, as a date picker would work in the browser's zone, and could not take a time pasted from an alert. */
function Bounds(given: { since: string; until: string }) {
  const [bounds, setBounds] = useState(given);
  const submit = (event: Event) => {
    event.preventDefault();
    setParams({ since: bounds.since.trim() || ALL_TIME, until: bounds.until.trim(), cursor: undefined });
  };
  return (
    <form class="row bounds" onSubmit={submit}>
      {(["since", "until"] as const).map((name) => (
        <label key={name} class="row muted">
          {name === "since" ? "From" : "to"}
          <input
            value={bounds[name]}
            placeholder={name === "since" ? "the start" : "now"}
            title="A time such as 2027-01-02T10:00:00Z, a date, or an age such as 2h"
            onInput={(event) => setBounds({ ...bounds, [name]: event.currentTarget.value })}
          />
        </label>
      ))}
      <button type="submit">Set</button>
    </form>
  );
}
