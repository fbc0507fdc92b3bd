import { compressSync } from "snappy";
import { afterEach, expect, test, vi } from "vitest";
import { decodePartition } from "../../src/sources/kafka/batches.js";
import { createClient } from "../../src/sources/kafka/client.js";
import { unsnappy, unzstd } from "../../src/sources/kafka/codecs.js";
import { committedMessages } from "../../src/sources/kafka/fetched.js";
import { saslOptions } from "../../src/sources/kafka/sasl.js";
import { kafkaSettings } from "../../src/sources/kafka/settings.js";
import { tlsOptions } from "../../src/sources/kafka/tls.js";

afterEach(() => vi.unstubAllEnvs());

test("MSK IAM sends a presigned kafka-cluster:Connect URL as its bearer token, over TLS", async () => {
  vi.stubEnv("AWS_PROFILE", undefined);
  vi.stubEnv("AWS_ACCESS_KEY_ID", "FAKEKEYID");
  vi.stubEnv("AWS_SECRET_ACCESS_KEY", "fake-secret");
  vi.stubEnv("AWS_EC2_METADATA_DISABLED", "true");
  const settings = kafkaSettings.parse({ sasl: { mechanism: "aws-msk-iam", aws_region: "eu-west-1" } });
  const sasl: any = saslOptions(settings);
  let sent = "";
  const saslAuthenticate = async ({ request }: any) => {
    sent = request.encode().subarray(4).toString();
  };
  await sasl.authenticationProvider({ saslAuthenticate }).authenticate();

  const [header, auth = "", ...end] = sent.split("\x01");
  expect([sasl.mechanism, header, end]).toEqual(["oauthbearer", "n,,", ["", ""]]);
  const url = new URL(Buffer.from(auth.replace("auth=Bearer ", ""), "base64url").toString());
  expect(url.host).toBe("kafka.eu-west-1.amazonaws.com");
  expect(Object.fromEntries(url.searchParams)).toMatchObject({
    Action: "kafka-cluster:Connect",
    "X-Amz-Credential": expect.stringMatching(/^FAKEKEYID\/\d{8}\/eu-west-1\/kafka-cluster\/aws4_request$/),
    "X-Amz-Signature": expect.stringMatching(/^[0-9a-f]{64}$/),
  });
  expect(url.href).not.toContain("fake-secret");
  expect(tlsOptions(settings)).toEqual({});
});

test.each([
  [{}, undefined],
  [{ enabled: true }, {}],
  [{ server_name: "kafka.test" }, { servername: "kafka.test" }],
  [{ enabled: false, server_name: "kafka.test" }, undefined],
])("tls %j gives the options %j", (tls, options) => {
  expect(tlsOptions(kafkaSettings.parse({ tls }))).toEqual(options);
});

test.each([
  [{ sasl: { username: "reader" } }, "kafka.sasl.username is set, but kafka.sasl.mechanism is not"],
  [{ sasl: { mechanism: "plain", username: "reader" } }, "needs kafka.sasl.username and password"],
  [{ sasl: { mechanism: "plain", username: "a", password: "b", password_file: "c" } }, "not both"],
  [{ sasl: { mechanism: "oauthbearer" } }, "exactly one of"],
  [{ sasl: { mechanism: "oauthbearer", token_endpoint: "https://login.test" } }, "needs kafka.sasl.client_id"],
  [{ sasl: { mechanism: "aws-msk-iam" } }, "needs kafka.sasl.aws_region"],
  [{ tls: { cert_file: "client.crt" } }, "Set both kafka.tls.cert_file and kafka.tls.key_file"],
])("%j is refused before any connection", (settings, complaint) => {
  expect(() => createClient(kafkaSettings.parse({ brokers: ["kafka.test:9092"], ...settings }))).toThrow(complaint);
});

test.each(["kafka", "kafka://kafka:9092", "a:9092,b:9092"])("%s is not a broker address", (broker) => {
  expect(kafkaSettings.safeParse({ brokers: [broker] }).error?.issues[0]?.message).toBe("must be host:port");
});

test("reads a bare Snappy block, as librdkafka writes it", () => {
  expect(unsnappy(compressSync("abc".repeat(1000))).toString()).toBe("abc".repeat(1000));
});

test("a damaged zstd frame is an error, not a hang", async () => {
  await expect(unzstd(Buffer.from("not a zstd frame"))).rejects.toThrow("damaged");
});

test("the position moves to the end of a batch whose last records were compacted away", () => {
  const batchContext = { firstOffset: "10", lastOffsetDelta: 9, producerId: "-1", inTransaction: false };
  const messages = ["10", "12"].map((offset) => ({ offset, key: null, value: null, batchContext }));
  expect(committedMessages({ partition: 0, messages }, 11)).toEqual({ messages: [messages[1]], next: 20 });
  expect(committedMessages({ partition: 0, messages }, 15)).toEqual({ messages: [], next: 20 });
});

test("the position moves past a batch that compaction emptied, but not past one that is cut short", async () => {
  const emptyBatch = (firstOffset: bigint, lastOffsetDelta: number) => {
    const batch = Buffer.alloc(61);
    batch.writeBigInt64BE(firstOffset, 0);
    batch.writeInt32BE(batch.length - 12, 8);
    batch.writeInt8(2, 16);
    batch.writeInt32BE(lastOffsetDelta, 23);
    return batch;
  };
  const bytes = Buffer.concat([emptyBatch(10n, 4), emptyBatch(15n, 4).subarray(0, 60)]);
  const messages = await decodePartition({ readBytes: () => bytes });
  expect(committedMessages({ partition: 0, messages }, 10)).toEqual({ messages: [], next: 15 });
});
