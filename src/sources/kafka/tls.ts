import { createPrivateKey, X509Certificate } from "node:crypto";
import type { ConnectionOptions } from "node:tls";
import { UserError } from "../../model/errors.js";
import { readSecret, readSettingFile } from "./secrets.js";
import type { KafkaSettings } from "./settings.js";

/** Undefined for plaintext. The files are checked here, because OpenSSL's own errors do not say which one is wrong. */
export function tlsOptions({ tls, sasl }: KafkaSettings): ConnectionOptions | undefined {
  const isImplied = sasl.mechanism === "aws-msk-iam" || Object.values(tls).some((value) => value !== undefined);
  if (!(tls.enabled ?? isImplied)) return undefined;
  return {
    ...(tls.server_name && { servername: tls.server_name }),
    ...(tls.ca_file && { ca: readCertificates("tls.ca_file", tls.ca_file).pem }),
    ...clientIdentity(tls),
  };
}

function clientIdentity(tls: KafkaSettings["tls"]): ConnectionOptions {
  if (!tls.cert_file && !tls.key_file) return {};
  if (!tls.cert_file || !tls.key_file) throw new UserError("Set both kafka.tls.cert_file and kafka.tls.key_file.");
  const certificates = readCertificates("tls.cert_file", tls.cert_file);
  const key = readSettingFile("tls.key_file", tls.key_file);
  const passphrase = readSecret("tls.key_passphrase", tls.key_passphrase, tls.key_passphrase_file);
  const privateKey = parseOr(
    () => createPrivateKey({ key, passphrase }),
    `kafka.tls.key_file is not a PEM private key, or its passphrase is missing or wrong: ${tls.key_file}`,
  );
  if (!certificates.first.checkPrivateKey(privateKey)) {
    throw new UserError(`kafka.tls.key_file is not the key of the certificate in ${tls.cert_file}`);
  }
  return { cert: certificates.pem, key, passphrase };
}

function readCertificates(key: string, path: string): { pem: string; first: X509Certificate } {
  const pem = readSettingFile(key, path);
  return { pem, first: parseOr(() => new X509Certificate(pem), `kafka.${key} is not a PEM certificate: ${path}`) };
}

function parseOr<T>(parse: () => T, complaint: string): T {
  try {
    return parse();
  } catch {
    throw new UserError(complaint);
  }
}
