import { access, constants } from "node:fs/promises";
import { dirname } from "node:path";
import { UserError } from "../model/errors.js";
import type { Log } from "../model/log.js";
import { loadChecking } from "./checking.js";
import type { Config } from "./config/schema.js";
import { attempt, type Check, fault, type Outcome, ok, warning } from "./delivery/check-result.js";
import { checkSources } from "./delivery/check-sources.js";
import { checkStore } from "./delivery/check-store.js";
import { openSink, sinkNames } from "./delivery/open-sinks.js";

/** Tries all that is configured, side by side. One fault does not hide the next. */
export async function checkEverything(config: Config): Promise<Check[]> {
  const checks = await Promise.all([
    checkSources(config),
    checkStore(config),
    attempt("hmac keys", () => checkHmacKeys(config)),
    attempt("guardian keys", () => checkGuardianKeys(config)),
    ...sinkNames(config).map((name) => attempt(`sink ${name}`, () => checkSink(config, name))),
  ]);
  return checks.flat();
}

async function checkHmacKeys(config: Config): Promise<Outcome | undefined> {
  if (config.hmac_key.length === 0) {
    if (config.guardian_keys.length > 0) return undefined;
    return warning("None, so no signature is checked. Give --hmac-key or --guardian-keys.");
  }
  await loadChecking({ ...config, guardian_keys: [], guardian_fingerprint: [] });
  return ok(config.hmac_key.map((key) => key.split("=")[0]).join(", "));
}

async function checkGuardianKeys(config: Config): Promise<Outcome | undefined> {
  if (config.guardian_keys.length + config.guardian_fingerprint.length === 0) return undefined;
  await loadChecking({ ...config, hmac_key: [] });
  return ok(config.guardian_keys.join(", "));
}

async function checkSink(config: Config, name: string): Promise<Outcome> {
  const { file } = config.ocsf;
  // Opening this sink would create its file.
  if (name === "ocsf-file" && file !== undefined && !Object.hasOwn(config.sinks, name)) return checkWritable(file);
  const warnings: string[] = [];
  const note = (message: string) => void warnings.push(message);
  const log: Log = { info() {}, warn: note, error: note };
  const sink = await openSink(config, name, log);
  const problem = await sink.probe().finally(() => sink.close());
  if (problem !== undefined) return fault(problem);
  return warnings.length > 0 ? warning(warnings.join(" ")) : ok("It answers.");
}

async function checkWritable(file: string): Promise<Outcome> {
  await access(file, constants.R_OK | constants.W_OK)
    .catch((error) => (error.code === "ENOENT" ? access(dirname(file), constants.W_OK) : Promise.reject(error)))
    .catch((error) => {
      throw new UserError(`Cannot write ${file} (${error.code}). Make its folder, or give this user the right.`);
    });
  return ok(`${file} can be written.`);
}
