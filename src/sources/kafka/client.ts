import { createRequire } from "node:module";
import { connect, isIP, type Socket } from "node:net";
import { connect as connectTls } from "node:tls";
import kafkajs, { type ISocketFactory, type Kafka } from "kafkajs";
import { UserError } from "../../model/errors.js";
import { saslOptions } from "./sasl.js";
import type { KafkaSettings } from "./settings.js";
import { tlsOptions } from "./tls.js";

/** How long a moved leader, an added partition or a deleted topic can go unnoticed. */
export const METADATA_MAX_AGE_MS = 5000;

// kafkajs sets this timer even with nothing queued, with a negative delay, so each idle connection wakes every
// millisecond. Queueing a request sets it again.
const requestQueue = createRequire(import.meta.url)("kafkajs/src/network/requestQueue/index.js").prototype;
const scheduleCheck = requestQueue.scheduleCheckPendingRequests;
requestQueue.scheduleCheckPendingRequests = function (this: { pending: unknown[] }) {
  if (this.pending.length > 0) scheduleCheck.call(this);
};

export interface Client {
  kafka: Kafka;
  /** Closes every connection at once and refuses new ones. kafkajs's `disconnect` would wait for a silent broker. */
  destroy(): void;
}

/** Connects on first use. It reads the certificate and secret files, so a new client picks up rotated ones. */
export function createClient(settings: KafkaSettings): Client {
  const { brokers } = settings;
  if (brokers.length === 0) throw new UserError("No Kafka broker is configured: set --kafka-brokers.");
  const sockets = new Set<Socket>();
  let isDestroyed = false;

  const socketFactory: ISocketFactory = ({ host, port, ssl, onConnect }) => {
    if (isDestroyed) throw new Error("the client is closed");
    const socket = ssl
      ? connectTls({ host, port, ...(!isIP(host) && { servername: host }), ...ssl }, onConnect)
      : connect({ host, port }, onConnect);
    sockets.add(socket);
    return socket
      .setKeepAlive(true, 60_000)
      .setNoDelay(true)
      .once("close", () => sockets.delete(socket));
  };

  const kafka = new kafkajs.Kafka({
    brokers,
    clientId: settings.client_id,
    ssl: tlsOptions(settings),
    sasl: saslOptions(settings),
    socketFactory,
    connectionTimeout: 4000,
    // Enough to try every listed broker. Outages are waited out by the callers, which log them.
    retry: { retries: brokers.length, initialRetryTime: 100, maxRetryTime: 1000, factor: 0.2, multiplier: 2 },
    logLevel: kafkajs.logLevel.NOTHING,
    // KAFKAJS_LOG_LEVEL overrides the level, and the debug lines hold message content and SASL exchanges.
    logCreator: () => () => {},
  });

  return {
    kafka,
    destroy() {
      isDestroyed = true;
      // Only an error makes kafkajs fail the requests in flight and clear their timers.
      for (const socket of sockets) socket.destroy(new Error("the client is closed"));
    },
  };
}
