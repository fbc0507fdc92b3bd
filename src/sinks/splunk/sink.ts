import type { SplunkSettings } from "../backend-settings.js";
import { connect, warnIfExposed } from "../http/client.js";
import { leading, ocsfOf, Settled, type TextItem, textItem } from "../items.js";
import { requiredSecret } from "../secrets.js";
import type { Setback, Sink, SinkContext } from "../sink.js";
import { type HecResult, sortHec, sortProbe } from "./answers.js";
import { Channel, EVENT_PATH } from "./channel.js";

/** Splunk Cloud takes 1 MB a request. */
const LIMITS = { items: 4096, bytes: 990_000 };

/** Sends OCSF events to Splunk's HTTP Event Collector, which cannot drop duplicates. */
export function openSplunkSink(name: string, settings: SplunkSettings, { ocsf, log }: SinkContext): Sink<TextItem> {
  const token = requiredSecret(settings, "token");
  warnIfExposed(name, settings.url, log);
  const url = settings.url.replace(/\/services\/collector(\/event)?\/?$/, "");
  const client = connect({ ...settings, url }, () => ({ authorization: `Splunk ${token()}` }));
  const channel = settings.acknowledge ? new Channel(client, settings.acknowledge_timeout_seconds * 1000) : undefined;
  const settled = new Settled<TextItem>();
  const { index, source, sourcetype, host } = settings;
  const routing = JSON.stringify({ index, source, sourcetype, host }).slice(1, -1);

  const request = (body: string) =>
    channel ? channel.request(EVENT_PATH, body) : client.request({ method: "POST", path: EVENT_PATH, body });

  async function post(events: TextItem[]): Promise<HecResult> {
    const body = events.map(({ text }) => text).join("\n");
    return channel ? channel.send(events, body) : sortHec(await request(body));
  }

  /** Settles at least one of the events, or says why not. */
  async function advance(events: TextItem[]): Promise<Setback | undefined> {
    const result = await post(events);
    if (result.status === "accepted") return void settled.take(events);
    if (result.status !== "bad_event") return result;
    const { place = -1, reason } = result;
    if (events.length === 1 && events[0]) return void settled.refuse(events[0], reason);
    const blamed = events[place];
    if (blamed === undefined) return advance(events.slice(0, events.length >> 1));

    // Splunk indexes the events before the bad one. Its count can be off, so that is believed only if the event that
    // it names is also refused alone.
    const alone = await post([blamed]);
    if (alone.status === "retry" || alone.status === "hold") return alone;
    if (alone.status === "accepted") {
      settled.take([blamed]);
      return place > 0 ? advance(events.slice(0, place)) : undefined;
    }
    settled.refuse(blamed, alone.reason);
    // A failed request has no id to acknowledge.
    if (!channel) settled.take(events.slice(0, place));
    return undefined;
  }

  return {
    name,
    limits: LIMITS,
    encode: (event) =>
      ocsfOf(event, ocsf).map((document) =>
        textItem(`{"time":${document.time / 1000},${routing},"event":${JSON.stringify(document)}}`),
      ),
    sizeOf: ({ bytes }) => bytes,
    async send(events) {
      for (let pending = settled.unsettled(events); pending.length > 0; pending = settled.unsettled(pending)) {
        const setback = await advance(channel?.resumable(pending) ?? leading(pending, LIMITS.bytes));
        if (setback) return setback;
      }
      return settled.conclude(events);
    },
    probe: async () => (await channel?.check())?.reason ?? sortProbe(await request(`{${routing},"event":""}`)),
    close: async () => client.close(),
  };
}
