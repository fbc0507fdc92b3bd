import { once } from "node:events";
import { renameSync, writeFileSync } from "node:fs";
import { createServer as createHttpServer } from "node:http";
import { type AddressInfo, createServer, type Server } from "node:net";
import { text } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import kafkajs from "kafkajs";
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { UserError } from "../../src/model/errors.js";
import { consume, eventually, produce, producerFor, type Settings } from "../support/kafka/harness.js";
import { MemoryIntake } from "../support/kafka/memory-intake.js";
import { PASSWORD, startSecureBroker } from "../support/kafka/secure-broker.js";
import { freePorts, freshName, freshTopic, withKafkaAdmin } from "../support/services.js";

const WRONG = "wrong-secret";

let broker: Awaited<ReturnType<typeof startSecureBroker>>;
beforeAll(async () => {
  broker = await startSecureBroker();
});
afterAll(() => broker?.remove());

const file = (name: string) => broker.file(name);

function secretFile(content: string, path = file(freshName())): string {
  writeFileSync(`${path}.new`, `${content}\n`);
  renameSync(`${path}.new`, path);
  return path;
}

const overMtls = (tls: Settings["tls"] = {}): Settings => ({
  brokers: [broker.listeners.MTLS!],
  tls: { ca_file: file("ca.crt"), cert_file: file("client.crt"), key_file: file("client.key"), ...tls },
});

const overSasl = (sasl: Settings["sasl"]): Settings => ({
  brokers: [broker.listeners.SASL!],
  tls: { ca_file: file("ca.crt") },
  sasl,
});

const asReader = (mechanism: "plain" | "scram-sha-256" | "scram-sha-512", password = PASSWORD) =>
  overSasl({ mechanism, username: "reader", password_file: secretFile(password) });

async function listen(server: Server): Promise<string> {
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void server.close());
  return `127.0.0.1:${(server.address() as AddressInfo).port}`;
}

async function withTokenEndpoint(client_secret: string): Promise<Settings> {
  const server = createHttpServer(async (request, response) => {
    const isKnown =
      request.headers.authorization === `Basic ${btoa(`worker:${PASSWORD}`)}` &&
      (await text(request)) === "grant_type=client_credentials&scope=audit";
    response.writeHead(isKnown ? 200 : 401);
    response.end(JSON.stringify(isKnown ? { access_token: broker.token(600) } : { error: client_secret }));
  });
  const token_endpoint = `http://${await listen(server)}/token`;
  return overSasl({ mechanism: "oauthbearer", token_endpoint, client_id: "worker", client_secret, scope: "audit" });
}

const closedPort = async () => (await freePorts("closed")).closed;

type Case = [name: string, settings: () => Settings | Promise<Settings>];

test.each<Case>([
  ["a client certificate", () => overMtls()],
  ["an encrypted key", () => overMtls({ key_file: file("locked.key"), key_passphrase: PASSWORD })],
  ["a server name", () => overMtls({ server_name: "broker.test" })],
  ["PLAIN", () => asReader("plain")],
  ["SCRAM-SHA-256", () => asReader("scram-sha-256")],
  ["SCRAM-SHA-512", () => asReader("scram-sha-512")],
  ["a token", () => overSasl({ mechanism: "oauthbearer", token: broker.token(600), extensions: { cluster: "a" } })],
  ["a token endpoint", () => withTokenEndpoint(PASSWORD)],
  ["a first broker that is down", async () => ({ brokers: [`127.0.0.1:${await closedPort()}`, ...broker.brokers] })],
])("writes and reads with %s", async (_, makeSettings) => {
  const settings = { ...(await makeSettings()), topic: await freshTopic(1, { brokers: broker.brokers }) };
  await produce(settings, ["hello"]);
  const intake = new MemoryIntake();
  await consume(settings, intake);

  await eventually(() => expect(intake.values()).toEqual(["hello"]));
});

test("reads the token file again when the token expires", async () => {
  const topic = await freshTopic(1, { brokers: broker.brokers });
  // The client authenticates again 10 s before its token expires.
  const token_file = secretFile(broker.token(14));
  const intake = new MemoryIntake();
  const source = await consume({ ...overSasl({ mechanism: "oauthbearer", token_file }), topic }, intake);
  secretFile(broker.token(600), token_file);

  await sleep(14_500);
  await produce({ brokers: broker.brokers, topic }, ["later"]);
  await eventually(() => expect(intake.values()).toEqual(["later"]));
  expect(source.lines.warn).toEqual([]);
});

async function expectOneLine(attempt: Promise<unknown>, expected: RegExp): Promise<void> {
  const startedAt = Date.now();
  const error: any = await attempt.catch((error) => error);
  expect(error).toBeInstanceOf(UserError);
  expect(error.message).toMatch(expected);
  expect(error.message).not.toMatch(new RegExp(`\n|${PASSWORD}|${WRONG}|eyJ`));
  expect(Date.now() - startedAt).toBeLessThan(12_000);
}

describe("start-up fails with one line and no secret", () => {
  const mismatch = /do kafka.tls and kafka.sasl match it/;
  test.each<[...Case, RegExp]>([
    ["no broker", () => ({ brokers: [] }), /No Kafka broker is configured/],
    [
      "a closed port",
      async () => ({ brokers: [`127.0.0.1:${await closedPort()}`] }),
      /at 127.0.0.1:\d+: .*ECONNREFUSED/,
    ],
    ["a closed port by name", async () => ({ brokers: [`localhost:${await closedPort()}`] }), /refused/i],
    ["a silent server", async () => ({ brokers: [await listen(createServer())] }), /no answer within 10 s/],
    ["a web server", async () => ({ brokers: [await listen(createHttpServer())] }), mismatch],
    ["no TLS on a TLS listener", () => ({ brokers: [broker.listeners.MTLS!] }), mismatch],
    ["TLS on a plaintext listener", () => ({ ...overMtls(), brokers: broker.brokers }), mismatch],
    ["no SASL on a SASL listener", () => overSasl({}), mismatch],
    ["SASL on a listener without it", () => ({ ...asReader("plain"), ...overMtls() }), /does not use SASL/],
    ["another authority", () => overMtls({ ca_file: file("other-ca.crt") }), /check kafka.tls.ca_file/],
    ["another server name", () => overMtls({ server_name: "other.test" }), /check kafka.tls.server_name/],
    ["no client certificate", () => overMtls({ cert_file: undefined, key_file: undefined }), /kafka.tls/],
    [
      "a stranger's certificate",
      () => overMtls({ cert_file: file("stranger.crt"), key_file: file("stranger.key") }),
      /kafka.tls/,
    ],
    ["a missing key file", () => overMtls({ key_file: file("absent.key") }), /kafka.tls.key_file: ENOENT.*absent.key/],
    [
      "another certificate's key",
      () => overMtls({ key_file: file("stranger.key") }),
      /is not the key of the certificate/,
    ],
    ["a wrong passphrase", () => overMtls({ key_file: file("locked.key"), key_passphrase: WRONG }), /passphrase/],
    ["a missing passphrase", () => overMtls({ key_file: file("locked.key") }), /passphrase/],
    ["a key as the authority", () => overMtls({ ca_file: file("ca.key") }), /ca_file is not a PEM certificate/],
    ["a wrong PLAIN password", () => asReader("plain", WRONG), /PLAIN authentication failed/],
    ["a wrong SCRAM password", () => asReader("scram-sha-512", WRONG), /SCRAM SHA512 authentication failed/],
    [
      "an expired token",
      () => overSasl({ mechanism: "oauthbearer", token: broker.token(-30) }),
      /refused the SASL token/,
    ],
    ["a wrong client secret", () => withTokenEndpoint(WRONG), /the token endpoint .* answered HTTP 401/],
  ])("%s", async (_, makeSettings, expected) => {
    const settings = await makeSettings();
    await Promise.all([
      expectOneLine(consume(settings, new MemoryIntake()), expected),
      expectOneLine(producerFor(settings), expected),
    ]);
  });

  test.each(["TOPIC", "GROUP"] as const)("a %s that the user may not read", async (resource) => {
    const topic = await freshTopic(1, { brokers: broker.brokers });
    const othersOnly = {
      resourceType: kafkajs.AclResourceTypes[resource],
      resourceName: topic,
      resourcePatternType: kafkajs.ResourcePatternTypes.LITERAL,
      principal: "User:other",
      host: "*",
      operation: kafkajs.AclOperationTypes.ALL,
      permissionType: kafkajs.AclPermissionTypes.ALLOW,
    };
    await withKafkaAdmin(async (admin) => {
      await admin.createAcls({ acl: [othersOnly] });
      await eventually(async () => expect((await admin.describeAcls(othersOnly)).resources).toHaveLength(1));
    }, broker.brokers);

    const denied = new RegExp(`${resource.toLowerCase()} ${topic} is denied`);
    await expectOneLine(consume({ ...asReader("plain"), topic }, new MemoryIntake()), denied);
  });
});

test("the producer names a missing topic that the brokers will not create", async () => {
  const settings = { brokers: broker.brokers, topic: "absent" };
  await expect(produce(settings, ["1"])).rejects.toThrow(/: the topic absent does not exist\.$/);
});
