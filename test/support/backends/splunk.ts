// Splunk's HTTP Event Collector as documented, with Splunk Cloud's limit on a request.
import { type Reply, type Request, serveHttp } from "./http.js";

export const HEC_TOKEN = "0f8e6c1a-swordfish-4b7d";
const MAX_REQUEST_BYTES = 1_000_000;
const ENVELOPE_KEYS = ["time", "host", "source", "sourcetype", "index", "fields", "event"];
const GUID = /^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$/;
const COOKIE = "route=collector-2";

export async function serveSplunk({ acknowledges = false } = {}) {
  const splunk = {
    /** The envelopes that a search would find. */
    indexed: [] as any[],
    /** Given in place of the next answers. Undefined lets a request through. */
    faults: [] as (Reply | undefined)[],
    isBad: (_envelope: any) => false,
    /** Added to `invalid-event-number`. */
    miscount: 0,
    /** What becomes of the next requests that await acknowledgement. */
    indexers: "index" as "index" | "lag" | "lose",
  };
  const channels = new Map<string, { envelopes: any[]; isLost: boolean; isReported?: boolean }[]>();

  function handle({ path, headers, body }: Request): Reply {
    // Real collectors are less talkative. This shows whether a sink repeats what it is told.
    const fail = (status: number, code: number, more = {}) => ({
      status,
      json: { text: `${headers.authorization} ${body.slice(0, 2000)}`, code, ...more },
    });
    const fault = splunk.faults.shift();
    if (fault) return fault;
    if (Buffer.byteLength(body) > MAX_REQUEST_BYTES) return { status: 413, text: "<html>Too large</html>" };
    if (!headers.authorization) return fail(401, 2);
    if (headers.authorization !== `Splunk ${HEC_TOKEN}`) return fail(403, 4);
    const channel = String(headers["x-splunk-request-channel"] ?? "");
    if (acknowledges && !GUID.test(channel)) return fail(400, channel ? 11 : 10);
    const sent = channels.get(channel) ?? [];
    channels.set(channel, sent);

    if (path === "/services/collector/ack") {
      if (!acknowledges) return fail(400, 14);
      const acks = JSON.parse(body).acks.map((id: number) => {
        const request = headers.cookie === COOKIE ? sent[id] : undefined;
        if (!request || request.isLost || request.isReported || splunk.indexers === "lag") return [id, false];
        request.isReported = true;
        splunk.indexed.push(...request.envelopes);
        return [id, true];
      });
      return { status: 200, json: { acks: Object.fromEntries(acks) } };
    }
    if (path !== "/services/collector/event") return fail(404, 404);
    if (body === "") return fail(400, 5);

    const envelopes = body.split("\n").map((line) => JSON.parse(line));
    const codes = envelopes.map(faultOf);
    const bad = codes.findIndex(Boolean);
    if (!acknowledges) splunk.indexed.push(...(bad < 0 ? envelopes : envelopes.slice(0, bad)));
    if (bad >= 0) return fail(400, codes[bad]!, { "invalid-event-number": bad + splunk.miscount });
    const ackId = acknowledges ? sent.push({ envelopes, isLost: splunk.indexers === "lose" }) - 1 : undefined;
    return { status: 200, headers: { "set-cookie": `${COOKIE}; Path=/` }, json: { text: "Success", code: 0, ackId } };
  }

  function faultOf(envelope: any): number {
    if (Object.keys(envelope).some((key) => !ENVELOPE_KEYS.includes(key))) return 6;
    if (![undefined, "agents"].includes(envelope.index)) return 7;
    if (envelope.event === undefined) return 12;
    if (envelope.event === "") return 13;
    return splunk.isBad(envelope) ? 6 : 0;
  }

  return Object.assign(splunk, await serveHttp(handle));
}
