import { useLayoutEffect, useState } from "preact/hooks";
import { hrefWith, setParams } from "../lib/navigation.js";
import { ALL_TIME } from "../lib/period.js";
import { type Params, pick } from "../lib/route.js";
import { Empty } from "./states.js";

export interface Filter {
  /** In the address, and in the API. */
  name: string;
  label: string;
  choices?: [value: string, label: string][];
  wide?: boolean;
}

export const filtersIn = (params: Params, filters: Filter[]): Params =>
  pick(
    params,
    filters.map(({ name }) => name),
  );

const isFiltered = (params: Params, filters: Filter[]) => filters.some(({ name }) => params[name]);
const cleared = (filters: Filter[]) => hrefWith({ ...filtersIn({}, filters), cursor: undefined });

export function Filters({ filters, params }: { filters: Filter[]; params: Params }) {
  const [draft, setDraft] = useState(params);
  useLayoutEffect(() => setDraft(params), [params]);
  const apply = (values: Params) =>
    setParams({ ...Object.fromEntries(filters.map(({ name }) => [name, values[name]?.trim()])), cursor: undefined });
  const submit = (event: Event) => {
    event.preventDefault();
    apply(draft);
  };
  return (
    <form class="filters" aria-label="Filters" onSubmit={submit}>
      {filters.map(({ name, label, choices, wide }) => (
        // biome-ignore lint/a11y/noLabelWithoutControl: both branches are controls
        <label key={name} class={wide ? "field wide" : "field"}>
          {label}
          {choices ? (
            <select
              value={draft[name] ?? ""}
              onChange={(event) => apply({ ...draft, [name]: event.currentTarget.value })}
            >
              {[["", "Any"], ...choices].map(([value, words]) => (
                <option key={value} value={value}>
                  {words}
                </option>
              ))}
            </select>
          ) : (
            <input
              value={draft[name] ?? ""}
              spellcheck={false}
              onInput={(event) => setDraft({ ...draft, [name]: event.currentTarget.value })}
            />
          )}
        </label>
      ))}
      <button type="submit">Search</button>
      {isFiltered(params, filters) && (
        <a class="clear" href={cleared(filters)}>
          Clear filters
        </a>
      )}
    </form>
  );
}

interface NothingProps {
  what: string;
  period: Params;
  params?: Params;
  filters?: Filter[];
}

/** An empty result, with the ways to widen the search. */
export function Nothing({ what, period, params = {}, filters = [] }: NothingProps) {
  const isBounded = period.since !== ALL_TIME || period.until !== undefined;
  const hasFilters = isFiltered(params, filters);
  const title = `No ${what}${hasFilters ? " match" : ""}${isBounded ? " in this period" : hasFilters ? "" : " so far"}`;
  return (
    <Empty title={title}>
      <span class="row">
        {hasFilters && <a href={cleared(filters)}>Clear the filters</a>}
        {isBounded && <a href={hrefWith({ since: ALL_TIME, until: undefined, cursor: undefined })}>Look at all time</a>}
        {!hasFilters && !isBounded && "They appear here as the ledger takes in a Guardian's and its agents' records."}
      </span>
    </Empty>
  );
}
