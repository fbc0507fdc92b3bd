import { join } from "node:path";

const root = process.env.ACS_TRAIL_TEST_DATA;

/** Upstream's samples and schemas and the OCSF validator are not part of this repository. */
export const hasPublicData = root !== undefined;
if (!hasPublicData) console.warn("ACS_TRAIL_TEST_DATA is not set: tests against upstream's public data are skipped.");

/** A path under the folder that holds `acs/samples`, `acs/schemas` and `ocsf`. */
export const publicData = (...path: string[]) => join(root ?? "", ...path);
