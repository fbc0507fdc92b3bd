import { createPrivateKey, X509Certificate } from "node:crypto";
import { UserError } from "../model/errors.js";
import type { TlsSettings } from "./backend-settings.js";
import { optionalSecret, readNamedFile } from "./secrets.js";

/** PEM text. The key is decrypted, because gRPC takes no passphrase. */
export interface TlsOptions {
  ca?: string;
  cert?: string;
  key?: string;
  servername?: string;
}

/** The files are checked here, because OpenSSL's own errors do not say which one is wrong. */
export function readTls(url: string, tls: TlsSettings): TlsOptions {
  if (new URL(url).protocol === "http:" && Object.values(tls).some((value) => value !== undefined)) {
    throw new UserError("tls is set, but url does not start with https://.");
  }
  return {
    ...(tls.server_name && { servername: tls.server_name }),
    ...(tls.ca_file && { ca: readCertificates("tls.ca_file", tls.ca_file).pem }),
    ...clientIdentity(tls),
  };
}

function clientIdentity(tls: TlsSettings): TlsOptions {
  if (!tls.cert_file && !tls.key_file) return {};
  if (!tls.cert_file || !tls.key_file) throw new UserError("Set both tls.cert_file and tls.key_file.");
  const certificates = readCertificates("tls.cert_file", tls.cert_file);
  const locked = {
    key: readNamedFile("tls.key_file", tls.key_file),
    passphrase: optionalSecret(tls, "key_passphrase")?.(),
  };
  const key = parseOr(
    () => createPrivateKey(locked),
    "tls.key_file is not a PEM private key, or its passphrase is missing or wrong.",
  );
  if (!certificates.first.checkPrivateKey(key)) throw new UserError("tls.key_file is not the key of tls.cert_file.");
  return { cert: certificates.pem, key: String(key.export({ type: "pkcs8", format: "pem" })) };
}

function readCertificates(key: string, path: string): { pem: string; first: X509Certificate } {
  const pem = readNamedFile(key, path);
  return { pem, first: parseOr(() => new X509Certificate(pem), `${key} is not a PEM certificate.`) };
}

function parseOr<T>(parse: () => T, complaint: string): T {
  try {
    return parse();
  } catch {
    throw new UserError(complaint);
  }
}
