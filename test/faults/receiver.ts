import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { text } from "node:stream/consumers";

/** `slow` keeps what it is sent, and never answers. A number is the status that it refuses with. */
type Behaviour = "well" | "slow" | number;

export const spanKey = ({ traceId, spanId, name }: any) => `${traceId} ${spanId} ${name}`;

const FORMATS = {
  splunk: {
    items: (body: string) => body.split("\n").map((line) => JSON.stringify(JSON.parse(line).event)),
    accepted: { text: "Success", code: 0 },
    refused: { 400: { code: 6 }, 403: { code: 4 }, 503: { code: 9 } } as Record<number, object>,
  },
  otlp: {
    items: (body: string): string[] =>
      JSON.parse(body).resourceSpans.flatMap(({ scopeSpans }: any) =>
        scopeSpans.flatMap(({ spans }: any) => spans.map(spanKey)),
      ),
    accepted: {},
    refused: {} as Record<number, object>,
  },
};

/** A backend that keeps what it accepts, and misbehaves when told to. */
export async function startReceiver(kind: keyof typeof FORMATS) {
  const format = FORMATS[kind];
  const server = createServer(async (request, response) => {
    const body = await text(request).catch(() => undefined);
    if (body === undefined) return;
    const { behaviour } = receiver;
    if (behaviour !== "well") receiver.mistreated++;
    if (typeof behaviour !== "number") for (const item of format.items(body)) receiver.items.push(item);
    if (behaviour === "slow") return;
    const [status, answer] =
      behaviour === "well" ? [200, format.accepted] : [behaviour, format.refused[behaviour] ?? {}];
    response.writeHead(status, { "content-type": "application/json" }).end(JSON.stringify(answer));
  });
  const listen = (port: number) => once(server.listen(port, "127.0.0.1"), "listening");
  await listen(0);
  const { port } = server.address() as AddressInfo;
  const receiver = {
    url: `http://127.0.0.1:${port}`,
    items: [] as string[],
    behaviour: "well" as Behaviour,
    /** Requests that it did not answer properly. */
    mistreated: 0,
    stop: () => server.close().closeAllConnections(),
    restart: () => listen(port),
  };
  return receiver;
}
