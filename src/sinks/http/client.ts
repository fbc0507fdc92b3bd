import http, { type IncomingMessage } from "node:http";
import https from "node:https";
import { promisify } from "node:util";
import { constants, gzip } from "node:zlib";
import { UserError } from "../../model/errors.js";
import type { Log } from "../../model/log.js";
import type { ConnectionSettings } from "../backend-settings.js";
import { readTls } from "../tls.js";
import { type HttpAnswer, type HttpResponse, noResponse, retryAfterMs } from "./answers.js";

export type Headers = Record<string, string>;

export interface HttpOptions {
  url: string;
  agent: http.Agent;
  gzip: boolean;
  timeoutMs: number;
  /** Called for each request. It may throw a UserError, which holds the data. */
  headers(): Headers;
}

export interface HttpRequest {
  method: "GET" | "POST" | "PUT";
  /** Appended to the client's URL. Without one, the URL is used as it is. */
  path?: string;
  headers?: Headers;
  body?: Buffer | string;
}

const MAX_RESPONSE_BYTES = 8 * 1024 * 1024;
const MIN_GZIP_BYTES = 1024;
/** Under the 5 s after which some servers hang up, so that no request meets a closing connection. */
const IDLE_MS = 4000;
const compress = promisify(gzip);

/** Talks to one origin. It follows no redirect and repeats no request. */
export class HttpClient {
  constructor(private readonly options: HttpOptions) {}

  /** Never rejects. */
  async request({ method, path, headers, body }: HttpRequest): Promise<HttpAnswer> {
    const { url, agent, timeoutMs } = this.options;
    const target = new URL(path === undefined ? url : url.replace(/\/+$/, "") + path);
    const deadline = new AbortController();
    const timer = setTimeout(() => deadline.abort(), timeoutMs);
    try {
      const isPacked = this.options.gzip && body !== undefined && body.length >= MIN_GZIP_BYTES;
      const payload = isPacked ? await compress(body, { level: constants.Z_BEST_SPEED, chunkSize: 1 << 18 }) : body;
      const all = {
        "user-agent": "acs-trail",
        ...(body !== undefined && { "content-type": "application/json" }),
        ...(isPacked && { "content-encoding": "gzip" }),
        ...checked({ ...this.options.headers(), ...headers }),
      };
      const response = await new Promise<IncomingMessage>((resolve, reject) =>
        (target.protocol === "https:" ? https : http)
          .request(target, { method, agent, headers: all, signal: deadline.signal }, resolve)
          .on("error", reject)
          .end(payload),
      );
      return await read(response);
    } catch (error) {
      if (error instanceof UserError) return { kind: "error", message: error.message };
      return noResponse((deadline.signal.aborted ? { code: "ABORT_ERR" } : error) as Error, target.origin);
    } finally {
      clearTimeout(timer);
    }
  }

  close(): void {
    this.options.agent.destroy();
  }
}

export function connect(settings: ConnectionSettings, headers: () => Headers): HttpClient {
  const { url, gzip, timeout_seconds: seconds } = settings;
  checked(headers());
  const pool = { keepAlive: true, timeout: IDLE_MS, ...readTls(url, settings.tls) };
  const agent = new URL(url).protocol === "https:" ? new https.Agent(pool) : new http.Agent(pool);
  return new HttpClient({ url, agent, gzip, timeoutMs: seconds * 1000, headers });
}

/** Whether others on the network could read what is sent to `url`. */
export function isExposed(url: string): boolean {
  const { protocol, hostname } = new URL(url);
  return protocol === "http:" && !/^(localhost|127(\.\d+){3}|\[::1\])$/.test(hostname);
}

export function warnIfExposed(name: string, url: string, log: Log): void {
  if (isExposed(url)) log.warn(`The sink ${name} sends its credentials without TLS. Use an https:// url.`);
}

/** Node's own complaint would quote the header. */
export function checked(headers: Headers): Headers {
  try {
    for (const [name, value] of Object.entries(headers)) {
      http.validateHeaderName(name);
      http.validateHeaderValue(name, value);
    }
    return headers;
  } catch {
    throw new UserError("A credential holds a character, such as a line break, that a header cannot carry.");
  }
}

async function read(response: IncomingMessage): Promise<HttpResponse> {
  const { statusCode: status = 0, headers } = response;
  const head = {
    kind: "http",
    status,
    headers,
    retryAfterMs: retryAfterMs(headers["retry-after"], Date.now()),
  } as const;
  const chunks: Buffer[] = [];
  let length = 0;
  for await (const chunk of response) {
    length += chunk.length;
    if (length > MAX_RESPONSE_BYTES) return { ...head, body: Buffer.alloc(0), isCut: true };
    chunks.push(chunk);
  }
  return { ...head, body: Buffer.concat(chunks) };
}
