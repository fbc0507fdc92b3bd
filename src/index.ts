// The library. docs/library.md describes it; nothing else in the package is public.

export { toOcsf, toOtlp } from "./library/map.js";
export { exchangeRecord, failureRecord } from "./library/native.js";
export type * from "./library/types.js";
export { verifyBundle, verifyFiles, verifyRecords } from "./library/verify.js";
export { UserError as InputError } from "./model/errors.js";
