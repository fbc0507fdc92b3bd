import { UserError } from "../../model/errors.js";
import type { SentinelSettings } from "../backend-settings.js";
import { connect, isExposed } from "../http/client.js";
import { leading, ocsfOf, Settled, type TextItem } from "../items.js";
import type { SendResult, Sink, SinkContext } from "../sink.js";
import { sortUpload } from "./answers.js";
import { toRows } from "./rows.js";
import { Tokens } from "./tokens.js";

/** A call takes 1 MB, before compression too. */
const LIMITS = { items: 4096, bytes: 990_000 };
const UNAUTHORIZED = 401;

/** Sends OCSF events to a Log Analytics workspace through the Logs Ingestion API, which cannot drop duplicates. */
export function openSentinelSink(name: string, settings: SentinelSettings, { ocsf }: SinkContext): Sink<TextItem> {
  for (const key of ["url", "authority_url"] as const) {
    const url = settings[key];
    if (url !== undefined && isExposed(url)) throw new UserError(`${key} must start with https://.`);
  }
  const tokens = new Tokens(settings);
  const client = connect(settings, () => ({}));
  const path = `/dataCollectionRules/${settings.rule_id}/streams/${settings.stream}?api-version=2023-01-01`;
  const settled = new Settled<TextItem>();

  async function upload(rows: TextItem[], mayRenew = true): Promise<SendResult> {
    const token = await tokens.get();
    if (typeof token !== "string") return token;
    const body = `[${rows.map(({ text }) => text).join(",")}]`;
    const answer = await client.request({ method: "POST", path, headers: { authorization: `Bearer ${token}` }, body });
    if (answer.kind === "http" && answer.status === UNAUTHORIZED) {
      tokens.discard();
      if (mayRenew) return upload(rows, false);
    }
    return sortUpload(answer);
  }

  return {
    name,
    limits: LIMITS,
    encode: (event) => ocsfOf(event, ocsf).flatMap(toRows),
    sizeOf: ({ bytes }) => bytes,
    async send(rows) {
      // The parts of one event come together, and can fill several calls.
      for (let pending = settled.unsettled(rows); pending.length > 0; pending = settled.unsettled(pending)) {
        const call = leading(pending, LIMITS.bytes);
        const result = await upload(call);
        if (result.status !== "delivered") return result;
        settled.take(call);
      }
      return settled.conclude(rows);
    },
    async probe() {
      const result = await upload([]);
      return result.status === "delivered" ? undefined : result.reason;
    },
    async close() {
      client.close();
      tokens.close();
    },
  };
}
