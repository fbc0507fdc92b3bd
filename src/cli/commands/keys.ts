import { initKeys, keyFilePath, loadKeys, rotateKeys } from "../../app/keys/key-store.js";
import { formatTrust } from "../../evidence/trust.js";
import { UserError } from "../../model/errors.js";
import { terminalLog as log, write } from "../output.js";
import type { Call } from "../program.js";

export async function init({ options, config }: Call<{ origin?: string; countersign: boolean }>): Promise<undefined> {
  const { data_dir: dataDir } = await config();
  const { created, signer } = await initKeys(dataDir, { origin: options.origin, countersign: options.countersign });
  const file = keyFilePath(dataDir);
  if (created) log.info(`Made keys for ${signer.origin} in ${file}. Back them up, and give them to every worker.`);
  else log.info(`${file} already holds keys for ${signer.origin}, which are left as they are.`);
}

export async function exportKeys({ config }: Call): Promise<undefined> {
  const { data_dir: dataDir } = await config();
  const keys = await loadKeys(dataDir);
  if (!keys)
    throw new UserError(`There are no keys at ${keyFilePath(dataDir)}. Give --data-dir, or run "acs-trail keys init".`);
  await write(formatTrust(keys.trust));
}

export async function rotate({ config }: Call): Promise<undefined> {
  const { data_dir: dataDir } = await config();
  await rotateKeys(dataDir);
  log.info(
    `Rotated the keys in ${keyFilePath(dataDir)}. Give the file to every worker, and "keys export" to every verifier.`,
  );
}
