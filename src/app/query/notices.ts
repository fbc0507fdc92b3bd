import { z } from "zod";
import { latestNotices } from "../../ledger/query/notices.js";
import { noticesQuery } from "../../model/answers/notices.js";
import { parsePeriod } from "../../model/period.js";
import { pageOf, place, query, readCursor } from "./ask.js";

const PLACE = z.tuple([place.time, place.text]);

export const listNotices = query(noticesQuery, async (sql, input) => {
  const { name, session, cursor, limit } = input;
  const rows = await latestNotices(sql, { name, session, ...parsePeriod(input) }, readCursor(cursor, PLACE), limit + 1);
  return pageOf(rows, limit, ({ at, id }) => [Date.parse(at), id]);
});
