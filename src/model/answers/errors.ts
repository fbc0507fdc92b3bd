import { UserError } from "../errors.js";

/** The ledger has no such session or request. */
export class NotFound extends UserError {}

export class QueryTimeout extends UserError {}
