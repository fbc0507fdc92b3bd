import { extended } from "../acs/json.js";
import { addPairNeeds } from "../audit/tick.js";
import { type Needs, newBook, newPair, type Workbench } from "../audit/workbench.js";
import type { Book, Pair } from "../model/pair.js";
import type { Sql } from "./database.js";
import { pages } from "./pages.js";
import { NewSteps, rowFrom, STORED_STEPS, type StoredStep } from "./step-rows.js";
import { unpackState } from "./step-state.js";

export { isStepOf, STORED_STEPS, type StoredStep } from "./step-rows.js";

/** Spelt as the index `steps_pair` is. */
const IS_WANTED = `(s.session_key >> 10)::integer = (wanted.key >> 10)::integer and s.pair = wanted.pair
  and (s.session_key & 1023)::smallint = (wanted.key & 1023)::smallint`;

const EARLIEST_PAIRS = 8;
const PAGE_ROWS = 4000;

/** The pairs and memos of one transaction. */
export class Books {
  readonly #books = new Map<number, Book>();
  readonly #stored = new Set<Pair>();

  /** `needs` is by session key, and leaves out sessions that are new. */
  static async load(sql: Sql, needs: Map<number, Needs>): Promise<Books> {
    const books = new Books();
    const named = (select: (needs: Needs) => Iterable<string>) => {
      const [keys, names]: [number[], string[]] = [[], []];
      for (const [key, wanted] of needs) {
        for (const name of select(wanted)) {
          keys.push(key);
          names.push(name);
        }
      }
      return [keys, names] as const;
    };
    await addEarliest(sql, needs);
    const [pairSessions, pairs] = named((wanted) => wanted.pairs);
    if (pairs.length > 0) {
      // `offset 0` keeps the planner to index probes while the table's statistics still say that it is empty.
      const rows = await sql.query<StoredStep>(
        `select s.* from unnest($1::bigint[], $2::uuid[]) as wanted(key, pair),
           lateral (${STORED_STEPS} where ${IS_WANTED} offset 0) s order by attempt`,
        [`{${pairSessions}}`, `{${pairs}}`],
      );
      for (const row of rows) {
        const [pair, wanted] = [books.#restore(row), needs.get(row.session_key)];
        if (wanted) addPairNeeds(pair, wanted);
      }
    }
    const [memoSessions, memos] = named((wanted) => wanted.memos);
    if (memos.length > 0) {
      const rows = await sql.query<{ session_key: number; name: string; value: string }>(
        `select m.* from unnest($1::bigint[], $2::text[]) as wanted(key, name),
           lateral (select * from ledger.memos where session_key = wanted.key and name = wanted.name offset 0) m`,
        [memoSessions, memos],
      );
      for (const { session_key: key, name, value } of rows) books.of(key).memos.set(name, value);
    }
    return books;
  }

  /** The session's stored pairs that are not loaded here, a page at a time, so that a long one fits in memory. */
  async *others(sql: Sql, sessionKey: number): AsyncGenerator<Books> {
    const loaded = this.of(sessionKey).pairs;
    const all = `${STORED_STEPS} where s.session_key = $1 order by s.pair, s.attempt`;
    let [page, rows] = [new Books(), 0];
    for await (const fetched of pages<StoredStep>(sql, all, [sessionKey], PAGE_ROWS)) {
      for (const row of fetched.filter(({ pair }) => !loaded.get(pair))) {
        if (row.attempt === 0 && rows >= PAGE_ROWS) {
          yield page;
          [page, rows] = [new Books(), 0];
        }
        page.#restore(row);
        rows++;
      }
    }
    if (rows > 0) yield page;
  }

  of(sessionKey: number): Book {
    const book =
      this.#books.get(sessionKey) ??
      extended(newBook(), { changed: { pairs: new Set<Pair>(), memos: new Set<string>() } });
    this.#books.set(sessionKey, book);
    return book;
  }

  async save(sql: Sql, benches: [sessionKey: number, Workbench][]): Promise<void> {
    const rows = new NewSteps();
    const replaced: [number[], string[]] = [[], []];
    const memos: [number[], string[], string[]] = [[], [], []];
    for (const [key, { book, session }] of benches) {
      for (const pair of book.changed?.pairs ?? []) {
        if (this.#stored.has(pair)) {
          replaced[0].push(key);
          replaced[1].push(pair.key);
        }
        rows.add(key, session.agentId, pair);
      }
      for (const name of book.changed?.memos ?? []) {
        memos[0].push(key);
        memos[1].push(name);
        memos[2].push(book.memos.get(name) ?? "");
      }
    }
    if (replaced[0].length > 0) {
      await sql.query(
        `delete from ledger.steps where ctid = any(array(
           select s.ctid from unnest($1::bigint[], $2::uuid[]) as wanted(key, pair),
             lateral (select ctid from ledger.steps s where ${IS_WANTED} offset 0) s))`,
        replaced,
      );
    }
    await rows.send(sql);
    if (memos[0].length > 0) {
      await sql.query(
        `insert into ledger.memos select * from unnest($1::bigint[], $2::text[], $3::text[])
         on conflict (session_key, name) do update set value = excluded.value`,
        memos,
      );
    }
  }

  #restore(stored: StoredStep): Pair {
    const { pairs } = this.of(stored.session_key);
    const pair = pairs.get(stored.pair) ?? newPair(stored.pair);
    pairs.set(pair.key, pair);
    this.#stored.add(pair);
    const row = rowFrom(stored);
    pair.rows.push(row);
    if (stored.counted) pair.counted = stored.counted;
    const own = unpackState({ marks: stored.marks, state: stored.state ?? undefined }, pair, row);
    const traits = stored.traits === null ? undefined : JSON.parse(stored.traits);
    if (own) pair.attempts.push(extended(row, { method: row.method ?? "", traits, ...own }));
    return pair;
  }
}

/** Adds to each session's needs the earliest pairs that count in the tallies it names. */
async function addEarliest(sql: Sql, needs: Map<number, Needs>): Promise<void> {
  const wanted = [...needs].flatMap(([key, { earliest = [] }]) => [...earliest].map((tally) => ({ key, tally })));
  if (wanted.length === 0) return;
  const rows = await sql.query<{ key: number; pair: string }>(
    `select key, pair from unnest($1::bigint[], $2::text[]) as wanted(key, tally), lateral (
       select pair from ledger.steps where session_key = key and (counted ->> tally)::numeric > 0
       order by at, pair limit ${EARLIEST_PAIRS}) earliest`,
    [wanted.map(({ key }) => key), wanted.map(({ tally }) => tally)],
  );
  for (const { key, pair } of rows) needs.get(key)?.pairs.add(pair);
}
