import type { ComponentChildren } from "preact";
import type { Page } from "../../model/answers/common.js";
import { hrefWith } from "../lib/navigation.js";
import type { Loading } from "../lib/use-load.js";
import { Await } from "./states.js";
import { type Column, Table } from "./table.js";

interface Props<Item> {
  name: string;
  page: Loading<Page<Item>>;
  columns: Column<Item>[];
  cursor?: string;
  empty: ComponentChildren;
}

/** One page of a list that is newest first. The page's cursor is in the address. */
export const List = <Item,>({ name, page, columns, cursor, empty }: Props<Item>) => (
  <Await loading={page}>
    {({ items, next }) => (
      <div class="list">
        {items.length > 0 ? <Table name={name} columns={columns} rows={items} /> : empty}
        {(cursor || next) && (
          <nav class="card-foot pager" aria-label={`Pages of ${name}`}>
            {cursor && <a href={hrefWith({ cursor: undefined })}>‹ Newest</a>}
            {next && <a href={hrefWith({ cursor: next })}>Older ›</a>}
          </nav>
        )}
      </div>
    )}
  </Await>
);
