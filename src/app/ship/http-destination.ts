import { once } from "node:events";
import { readFileSync } from "node:fs";
import http, { type IncomingMessage } from "node:http";
import https from "node:https";
import { createSecureContext } from "node:tls";
import { promisify } from "node:util";
import { gzip } from "node:zlib";
import { asObject, asString, extended, type JsonObject } from "../../acs/json.js";
import { reasonOf, UserError } from "../../model/errors.js";
import { label } from "../../model/text.js";
import { PARCELS_PATH, packParcel } from "../../sources/http/parcel.js";
import { type Destination, type Parcel, RetryLater } from "./destination.js";

/** A laptop that sleeps or changes network leaves a connection that says nothing. */
const SILENCE_MS = 60_000;
const MAX_ANSWER_LENGTH = 4096;
const MAX_RETRY_AFTER_SECONDS = 300;
const CERTIFICATE_FAULT = /CERT|UNABLE_TO_VERIFY|WRONG_VERSION_NUMBER|EPROTO/;

export interface HttpDestinationSettings {
  url: string;
  token: string;
  caFile?: string;
  certFile?: string;
  keyFile?: string;
}

/** Sends parcels to the HTTP intake of `serve`. */
export function openHttpDestination(settings: HttpDestinationSettings): Destination {
  const target = parcelsUrl(settings.url);
  if (!/^[!-~]+$/.test(settings.token))
    throw new UserError("The token is empty, or has spaces or other characters that no token has.");
  const secure = target.protocol === "https:";
  if (!secure && (settings.caFile ?? settings.certFile ?? settings.keyFile)) {
    throw new UserError("Certificates are given, so the address must start with https://.");
  }
  const agent = secure
    ? new https.Agent({ keepAlive: true, secureContext: secureContextOf(settings) })
    : new http.Agent({ keepAlive: true });
  const headers = {
    authorization: `Bearer ${settings.token}`,
    "content-type": "application/octet-stream",
    "content-encoding": "gzip",
  };
  const closing = new AbortController();
  const name = target.origin;

  async function post(body: Buffer): Promise<[IncomingMessage, JsonObject]> {
    const options = { method: "POST", agent, headers, timeout: SILENCE_MS, signal: closing.signal };
    const request = (secure ? https : http).request(target, options);
    request.on("timeout", () => request.destroy(new Error(`no answer in ${SILENCE_MS / 1000} seconds`)));
    // An error after the answer has begun shows where the answer is read; unheard here, it would end the process.
    request.on("error", () => {});
    const [response] = await once(request.end(body), "response");
    return [response, await answerOf(response)];
  }

  return {
    name,
    async send(parcel) {
      const [response, answer] = await post(await compressed(parcel)).catch((error) => {
        throw CERTIFICATE_FAULT.test(error.code) ? new UserError(`TLS with ${name} failed: ${reasonOf(error)}`) : error;
      });
      // A captive portal or a wrong server also answers 200.
      if (response.statusCode !== 200 || answer.records !== parcel.lines.length) throw failure(name, response, answer);
    },
    async close() {
      closing.abort();
      agent.destroy();
    },
  };
}

function parcelsUrl(address: string): URL {
  const url = URL.canParse(address) ? new URL(address) : undefined;
  if (!url || !/^https?:$/.test(url.protocol) || url.username || url.password || url.search) {
    throw new UserError("The address must look like https://host:port, with no credentials or query.");
  }
  // A path before ours is a proxy's prefix.
  url.pathname = url.pathname.replace(/(\/v1\/records)?\/*$/, PARCELS_PATH);
  return url;
}

function secureContextOf({ caFile, certFile, keyFile }: HttpDestinationSettings) {
  if ((certFile === undefined) !== (keyFile === undefined)) {
    throw new UserError("A client certificate and its key must be given together.");
  }
  try {
    const [ca, cert, key] = [caFile, certFile, keyFile].map((file) => file && readFileSync(file));
    return createSecureContext({ ca, cert, key });
  } catch (error) {
    throw new UserError(`Cannot use the TLS files: ${reasonOf(error)}.`);
  }
}

function compressed({ lines, ...about }: Parcel): Promise<Buffer> {
  const manifest = { ...about, lines: lines.map(({ bytes, ...line }) => extended(line, { length: bytes.length })) };
  const contents = lines.map(({ bytes }) => bytes);
  return promisify(gzip)(packParcel(manifest, contents), { level: 1 });
}

async function answerOf(response: IncomingMessage): Promise<JsonObject> {
  let text = "";
  for await (const chunk of response) {
    text += chunk;
    if (text.length > MAX_ANSWER_LENGTH) break;
  }
  try {
    return asObject(JSON.parse(text));
  } catch {
    return {};
  }
}

function failure(name: string, { statusCode: status = 0, headers }: IncomingMessage, answer: JsonObject): Error {
  const reason = label(asString(answer.error) ?? "That is not an answer of acs-trail's intake.");
  const message = `${name} answered ${status}: ${reason}`;
  const seconds = Number(headers["retry-after"]);
  if ((status === 429 || status === 503) && seconds > 0) {
    return new RetryLater(message, Math.min(seconds, MAX_RETRY_AFTER_SECONDS) * 1000);
  }
  const isSettingsFault = status === 501 || (status >= 400 && status < 500 && status !== 408 && status !== 429);
  return isSettingsFault ? new UserError(message) : new Error(message);
}
