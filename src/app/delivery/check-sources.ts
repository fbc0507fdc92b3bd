import { X509Certificate } from "node:crypto";
import { once } from "node:events";
import { access, constants } from "node:fs/promises";
import { createServer } from "node:net";
import { createSecureContext } from "node:tls";
import { reasonOf } from "../../model/errors.js";
import { unreadable } from "../../sources/file/unreadable.js";
import { Listing } from "../../sources/follow/list.js";
import type { Config } from "../config/schema.js";
import { readSmallFile } from "../keys/read-small-file.js";
import { usesServer } from "../open.js";
import { attempt, type Check, fault, type Outcome, ok, warning } from "./check-result.js";

const MAX_PEM_BYTES = 1024 * 1024;

export async function checkSources(config: Config): Promise<Check[]> {
  const checks = await Promise.all([
    attempt("kafka", () => checkKafka(config)),
    ...config.follow.map((pattern) => attempt(`follow ${pattern}`, () => checkFollowed(pattern))),
    attempt("port", () => checkPort(config)),
    attempt("http.tls", () => checkTls(config)),
  ]);
  return checks.flat();
}

async function checkKafka(config: Config): Promise<Outcome | undefined> {
  const { kafka } = config;
  if (kafka.brokers.length === 0) return undefined;
  const { failFast } = await import("../../sources/kafka/problems.js");
  const topic = new (await import("../../sources/kafka/topic.js")).Topic(kafka);
  const leaders = topic.checkAccess().then(() => topic.leaders());
  await failFast(kafka, leaders).finally(() => topic.close());
  const found = `The topic ${kafka.topic} has ${(await leaders).size} partitions.`;
  return usesServer(config) ? ok(found) : warning(`${found} To read it, serve needs --database-url.`);
}

async function checkFollowed(pattern: string): Promise<Outcome> {
  const { files, failures, missing } = await Listing.of([pattern], () => false);
  for (const { path } of files.values()) await access(path, constants.R_OK).catch((error) => failures.set(path, error));
  const [failure] = failures;
  if (failure) throw unreadable(...failure);
  if (missing.length > 0) return warning("Nothing is there yet. Check the path, unless its producer has not started.");
  return ok(`Files that can be read: ${files.size}.`);
}

async function checkPort({ host, port }: Config): Promise<Outcome | undefined> {
  if (port === undefined) return undefined;
  const server = createServer();
  try {
    await once(server.listen(port, host), "listening");
  } catch (error) {
    const isTaken = (error as NodeJS.ErrnoException).code === "EADDRINUSE";
    if (isTaken) return warning(`${host}:${port} is in use. Unless a worker runs there, choose another --port.`);
    return fault(`Cannot listen on ${host}:${port}: ${reasonOf(error)}. Check host and port.`);
  }
  await once(server.close(), "close");
  return ok(`${host}:${port} is free.`);
}

async function checkTls({ http: { tls } }: Config): Promise<Outcome | undefined> {
  const read = (file: string | undefined, what: string) => file && readSmallFile(file, what, MAX_PEM_BYTES);
  const cert = await read(tls.cert_file, "the TLS certificate");
  if (!cert) return undefined;
  const key = await read(tls.key_file, "the TLS key");
  const ca = await read(tls.client_ca_file, "the clients' CA");
  try {
    createSecureContext({ cert, key, ca });
    // A secure context takes any text as its CA.
    if (ca) new X509Certificate(ca);
  } catch (error) {
    return fault(
      `Cannot use the files of http.tls: ${reasonOf(error)}. They must be PEM, and the key the certificate's.`,
    );
  }
  const expiry = new Date(new X509Certificate(cert).validTo);
  return expiry.getTime() < Date.now()
    ? fault(`The certificate expired at ${expiry.toISOString()}. Renew it.`)
    : ok(`The certificate is valid until ${expiry.toISOString()}.`);
}
