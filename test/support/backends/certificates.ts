import { readFileSync } from "node:fs";
import { join } from "node:path";
import { run } from "../../../scripts/services/process.js";
import { scratch } from "../cli.js";
import { secretFile } from "./sinks.js";

const PASSPHRASE = "correct-horse";

/** A private authority, a server that demands a client certificate, and a sink's `tls` settings that satisfy it. */
export async function certificates() {
  const cwd = scratch();
  const file = (name: string) => join(cwd, name);
  const make = (name: string, more: string) => {
    const request = `req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -days 2 -subj /CN=${name}`;
    return run("openssl", `${request} -keyout ${name}.key -out ${name}.crt ${more}`.split(" "), { cwd });
  };
  const issued = "-CA ca.crt -CAkey ca.key -addext basicConstraints=CA:FALSE";
  await make("ca", "-nodes");
  await make("server", `-nodes ${issued} -addext subjectAltName=IP:127.0.0.1,DNS:localhost`);
  await make("client", `-passout pass:${PASSPHRASE} ${issued}`);
  const [ca, cert, key] = ["ca.crt", "server.crt", "server.key"].map((name) => readFileSync(file(name)));
  return {
    file,
    server: { ca, cert, key, requestCert: true },
    client: {
      ca_file: file("ca.crt"),
      cert_file: file("client.crt"),
      key_file: file("client.key"),
      key_passphrase_file: secretFile(PASSPHRASE),
    },
  };
}
