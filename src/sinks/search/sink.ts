import { UserError } from "../../model/errors.js";
import type { SearchSettings } from "../backend-settings.js";
import { TOO_LARGE_REASON } from "../http/answers.js";
import { connect, type Headers, warnIfExposed } from "../http/client.js";
import { ocsfOf, Settled, type TextItem } from "../items.js";
import { optionalSecret } from "../secrets.js";
import type { SendResult, Setback, Sink, SinkContext } from "../sink.js";
import { type BulkResult, sortBulk } from "./answers.js";
import { Indices, indexFor } from "./indices.js";

interface Document extends TextItem {
  id: string;
  time: number;
}

/** Small, because a request is in memory three times: as items, as a body and compressed. */
const LIMITS = { items: 4096, bytes: 2 * 1024 * 1024 };
const ACTION_BYTES = 64;
const BULK_PATH = "/_bulk?filter_path=errors,items.*.status,items.*.error,error";
/** A probe's document cannot be parsed, so it tries the right to write and adds nothing. */
const UNPARSABLE: Document = { id: "probe", time: 0, text: '{"metadata":0}', bytes: 0 };

/** Writes OCSF events to OpenSearch or Elasticsearch. An id that is already there counts as delivered. */
export function openSearchSink(name: string, settings: SearchSettings, { ocsf, log }: SinkContext): Sink<Document> {
  const authorization = authorizationOf(settings);
  if (authorization) warnIfExposed(name, settings.url, log);
  const client = connect(settings, (): Headers => (authorization ? { authorization: authorization() } : {}));
  const indices = new Indices(name, settings, client, log);
  const settled = new Settled<Document>();

  async function bulk(documents: Document[]): Promise<BulkResult> {
    const now = Date.now();
    const targets = documents.map(({ time }) => indexFor(time, settings, now));
    const unprepared = await indices.prepare(new Set(targets));
    if (unprepared) return unprepared;
    const lines = documents.map(
      ({ id, text }, at) => `{"create":{"_index":"${targets[at]}","_id":${JSON.stringify(id)}}}\n${text}\n`,
    );
    const headers = { "content-type": "application/x-ndjson" };
    const answer = await client.request({ method: "POST", path: BULK_PATH, headers, body: lines.join("") });
    return sortBulk(answer, documents.length);
  }

  async function send(documents: Document[]): Promise<SendResult> {
    const pending = settled.unsettled(documents);
    if (pending.length === 0) return settled.conclude(documents);
    const result = await bulk(pending);
    if (result.status === "too_large") return { status: "refused", reason: TOO_LARGE_REASON };
    if (result.status !== "answered") {
      indices.forget();
      return result;
    }
    let setback: Setback | undefined;
    for (const [at, document] of pending.entries()) {
      const verdict = result.verdicts[at];
      if (verdict?.status === "delivered") settled.take([document]);
      else if (verdict?.status === "refused") settled.refuse(document, verdict.reason);
      else if (setback?.status !== "hold") setback = verdict;
    }
    if (setback?.status === "hold") indices.forget();
    return setback ?? settled.conclude(documents);
  }

  return {
    name,
    limits: LIMITS,
    encode: (event) =>
      ocsfOf(event, ocsf).map((document) => {
        const text = JSON.stringify(document);
        const id = document.metadata.uid;
        const bytes = Buffer.byteLength(text) + id.length + settings.index.length + ACTION_BYTES;
        return { id, time: document.time, text, bytes };
      }),
    sizeOf: ({ bytes }) => bytes,
    send,
    async probe() {
      indices.forget();
      const result = await bulk([{ ...UNPARSABLE, time: Date.now() }]);
      if (result.status === "too_large") return "HTTP 413 for a small request: check any proxy on the way";
      const verdict = result.status === "answered" ? result.verdicts[0] : result;
      return verdict?.status === "retry" || verdict?.status === "hold" ? verdict.reason : undefined;
    },
    close: async () => client.close(),
  };
}

function authorizationOf(settings: SearchSettings): (() => string) | undefined {
  const { username } = settings;
  const password = optionalSecret(settings, "password");
  const token = optionalSecret(settings, "token");
  const apiKey = settings.type === "elasticsearch" ? optionalSecret(settings, "api_key") : undefined;
  if ((username === undefined) !== (password === undefined)) {
    throw new UserError("Set username together with password_file or password_env.");
  }
  if ([password, token, apiKey].filter(Boolean).length > 1) throw new UserError("Set only one kind of credential.");
  if (password) return () => `Basic ${Buffer.from(`${username}:${password()}`).toString("base64")}`;
  if (token) return () => `Bearer ${token()}`;
  return apiKey && (() => `ApiKey ${apiKey()}`);
}
