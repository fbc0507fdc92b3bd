import { once } from "node:events";
import http, { type IncomingHttpHeaders, type RequestListener } from "node:http";
import https, { type ServerOptions } from "node:https";
import type { AddressInfo } from "node:net";
import { buffer } from "node:stream/consumers";
import { gunzipSync } from "node:zlib";
import { onTestFinished } from "vitest";

export interface Request {
  method: string;
  path: string;
  headers: IncomingHttpHeaders;
  /** Decompressed. */
  body: string;
  /** The client's, which tells its connections apart. */
  port: number;
}

export interface Reply {
  status: number;
  headers?: Record<string, string>;
  json?: unknown;
  text?: string;
}

/** A server for the current test. A request that `handle` gives no reply to is left hanging. */
export async function serveHttp(handle: (request: Request) => Reply | undefined, tls?: ServerOptions) {
  const requests: Request[] = [];
  const listener: RequestListener = async (incoming, response) => {
    const { method = "", url: path = "", headers, socket } = incoming;
    const bytes = await buffer(incoming);
    const body = String(headers["content-encoding"] === "gzip" ? gunzipSync(bytes) : bytes);
    requests.push({ method, path, headers, body, port: socket.remotePort! });
    const reply = handle(requests.at(-1)!);
    if (!reply) return;
    const type = reply.json === undefined ? {} : { "content-type": "application/json" };
    response.writeHead(reply.status, { ...type, ...reply.headers }).end(reply.text ?? JSON.stringify(reply.json));
  };
  const server = tls ? https.createServer(tls, listener) : http.createServer(listener);
  await once(server.listen(0, "127.0.0.1"), "listening");
  const stop = () => server.close().closeAllConnections();
  onTestFinished(stop);
  return { url: `${tls ? "https" : "http"}://127.0.0.1:${(server.address() as AddressInfo).port}`, requests, stop };
}
