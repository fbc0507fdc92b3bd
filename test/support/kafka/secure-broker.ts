import { generateKeyPairSync, sign } from "node:crypto";
import { mkdtemp, readFile, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { run, startKafka } from "../services.js";

export const PASSWORD = "correct-horse";

/** Writes `<name>.crt` and `<name>.key`, for 127.0.0.1 and broker.test. Without an issuer, it makes an authority. */
async function makeCertificate(dir: string, name: string, issuer?: string): Promise<void> {
  const request = `req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 -subj /CN=${name}`;
  const leaf = `-CA ${issuer}.crt -CAkey ${issuer}.key -addext basicConstraints=CA:FALSE`;
  const names = "-addext subjectAltName=IP:127.0.0.1,DNS:broker.test";
  const command = `${request} -keyout ${name}.key -out ${name}.crt${issuer ? ` ${leaf} ${names}` : ""}`;
  await run("openssl", command.split(" "), { cwd: dir });
}

/**
 * A broker with the listeners MTLS, which wants a client certificate, and SASL, which offers every mechanism over TLS
 * to the user `reader`. It creates no topic by itself, and allows whatever no ACL covers.
 */
export async function startSecureBroker() {
  const dir = await mkdtemp(join(tmpdir(), "acs-trail-certificates-"));
  const file = (name: string) => join(dir, name);
  await makeCertificate(dir, "ca");
  await makeCertificate(dir, "other-ca");
  await makeCertificate(dir, "broker", "ca");
  await makeCertificate(dir, "client", "ca");
  await makeCertificate(dir, "stranger", "other-ca");
  await run("openssl", `pkey -in client.key -aes256 -passout pass:${PASSWORD} -out locked.key`.split(" "), {
    cwd: dir,
  });
  await writeFile(file("broker.pem"), [await readFile(file("broker.key")), await readFile(file("broker.crt"))]);

  const { publicKey, privateKey } = generateKeyPairSync("rsa", { modulusLength: 2048 });
  await writeFile(file("jwks.json"), JSON.stringify({ keys: [{ ...publicKey.export({ format: "jwk" }), kid: "1" }] }));
  const jwks = pathToFileURL(file("jwks.json")).href;
  const token = (lifetimeSeconds: number) => {
    const now = Math.floor(Date.now() / 1000);
    const claims = { sub: "reader", iss: "test", aud: "kafka", iat: now - 60, exp: now + lifetimeSeconds };
    const signed = [{ alg: "RS256", kid: "1" }, claims]
      .map((part) => Buffer.from(JSON.stringify(part)).toString("base64url"))
      .join(".");
    return `${signed}.${sign("sha256", Buffer.from(signed), privateKey).toString("base64url")}`;
  };

  const security = "org.apache.kafka.common.security";
  const sasl = "listener.name.sasl";
  const broker = await startKafka({
    listeners: { MTLS: "SSL", SASL: "SASL_SSL" },
    jvmArguments: [`-Dorg.apache.kafka.sasl.oauthbearer.allowed.urls=${jwks}`],
    formatArguments: [256, 512].map((bits) => `--add-scram=SCRAM-SHA-${bits}=[name=reader,password=${PASSWORD}]`),
    properties: {
      "auto.create.topics.enable": false,
      "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
      "allow.everyone.if.no.acl.found": true,
      "super.users": "User:ANONYMOUS",
      "ssl.keystore.type": "PEM",
      "ssl.keystore.location": file("broker.pem"),
      "ssl.truststore.type": "PEM",
      "ssl.truststore.location": file("ca.crt"),
      "listener.name.mtls.ssl.client.auth": "required",
      [`${sasl}.sasl.enabled.mechanisms`]: "PLAIN,SCRAM-SHA-256,SCRAM-SHA-512,OAUTHBEARER",
      [`${sasl}.plain.sasl.jaas.config`]: `${security}.plain.PlainLoginModule required user_reader="${PASSWORD}";`,
      [`${sasl}.scram-sha-256.sasl.jaas.config`]: `${security}.scram.ScramLoginModule required;`,
      [`${sasl}.scram-sha-512.sasl.jaas.config`]: `${security}.scram.ScramLoginModule required;`,
      [`${sasl}.oauthbearer.sasl.jaas.config`]: `${security}.oauthbearer.OAuthBearerLoginModule required;`,
      [`${sasl}.oauthbearer.sasl.server.callback.handler.class`]: `${security}.oauthbearer.OAuthBearerValidatorCallbackHandler`,
      [`${sasl}.oauthbearer.connections.max.reauth.ms`]: 3_600_000,
      "sasl.oauthbearer.jwks.endpoint.url": jwks,
      "sasl.oauthbearer.expected.audience": "kafka",
      "sasl.oauthbearer.expected.issuer": "test",
      "sasl.oauthbearer.clock.skew.seconds": 0,
    },
  });
  const remove = () => Promise.all([broker.remove(), rm(dir, { recursive: true })]);
  return { brokers: broker.brokers, listeners: broker.listeners, file, token, remove };
}
