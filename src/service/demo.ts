import { once } from "node:events";
import type { DemoStore } from "../app/demo.js";
import { newToken } from "../app/tokens.js";
import { Worker } from "../app/worker.js";
import { Metrics } from "./metrics/index.js";
import { startServer } from "./server.js";

/** Serves the demo's store on loopback until `stopped`. Its one token lasts as long, and is stored nowhere. */
export async function serveDemo(
  { config, worker: settings, openSinks }: DemoStore,
  port: number | undefined,
  announce: (link: string) => Promise<void>,
  stopped: AbortSignal,
): Promise<void> {
  const { database, log } = settings;
  const sinks = await openSinks();
  const metrics = new Metrics({
    database,
    ends: async () => new Map(),
    sinks: sinks.map(({ name }) => name),
    anchors: true,
  });
  // It anchors and exports the reads of content.
  const worker = new Worker({ ...settings, sinks, observer: metrics.observer, patient: true });
  const { token, stored } = newToken("demo", ["read", "content"]);
  await worker.start();
  try {
    const server = await startServer({
      config: { ...config, port },
      database,
      tokens: { live: async () => [stored] },
      metrics,
      isReady: async () => {},
      log,
    });
    // A browser sends no fragment to the server.
    await announce(`${server.url}/#token=${token}`);
    if (!stopped.aborted) await once(stopped, "abort");
    await server.close();
    await worker.drain();
  } finally {
    await worker.stop();
  }
}
