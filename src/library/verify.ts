import { chooseFiles } from "../app/choose-files.js";
import { rawsOfFiles } from "../app/file-records.js";
import { verifyBundle as verifyBundleFile } from "../app/verify/bundle.js";
import { verifyRaws } from "../app/verify/files.js";
import { exitStatus, type Report } from "../app/verify/report.js";
import { parseTrust } from "../evidence/trust.js";
import { EXIT, UserError } from "../model/errors.js";
import { CHECKS } from "../model/verdict.js";
import { checkingFrom, rawsOf } from "./inputs.js";
import type { BundleOptions, Records, Verification, VerifyOptions } from "./types.js";

/** Verifies the sessions among these records. */
export const verifyRecords = (records: Records, options: VerifyOptions = {}): Promise<Verification> =>
  judge(options, () => verifyRaws(rawsOf(records), checkingFrom(options)));

/** Verifies the sessions in these files and folders, as `acs-trail verify FILE…` does. */
export const verifyFiles = (paths: string | readonly string[], options: VerifyOptions = {}): Promise<Verification> =>
  judge(options, async () => {
    const chosen = await chooseFiles([paths].flat());
    return { ...(await verifyRaws(rawsOfFiles(chosen.paths), checkingFrom(options))), skipped: chosen.skipped };
  });

/** Verifies a bundle under the trusted keys, as `acs-trail verify --bundle` does. */
export const verifyBundle = (path: string, options: BundleOptions): Promise<Verification> =>
  judge(options, () => {
    const documents = [options.trust].flat();
    if (documents.length === 0 || documents.some((text) => typeof text !== "string")) {
      throw new UserError('trust must be the text that "acs-trail keys export" printed.');
    }
    const keys = documents.flatMap((text) => parseTrust(text).keys);
    return verifyBundleFile(path, { keys }, checkingFrom(options));
  });

async function judge({ require }: VerifyOptions, verify: () => Promise<Report>): Promise<Verification> {
  // With no check required, anything would pass.
  if (require && (require.length === 0 || !require.every((check) => CHECKS.includes(check)))) {
    throw new UserError(`require must list one or more of ${CHECKS.join(", ")}.`);
  }
  const report = await verify();
  const status = exitStatus(report, require && [...require]);
  return { result: status === EXIT.passed ? "passed" : status === EXIT.broken ? "broken" : "unproven", ...report };
}
