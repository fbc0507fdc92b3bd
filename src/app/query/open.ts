import type { Database } from "../../ledger/database.js";
import { refuseNewerSchema } from "../../ledger/migrate.js";
import { hasQuerySchema } from "../../ledger/query/where.js";
import { UserError } from "../../model/errors.js";
import type { Config } from "../config/schema.js";
import { connect } from "../open.js";

/** Changes nothing, and needs no rights beyond the schema `acs`. */
export async function withReader<Result>(config: Config, use: (database: Database) => Promise<Result>) {
  const database = await connect(config, "existing");
  try {
    if (!(await hasQuerySchema(database))) throw new UserError("That database holds no ledger.");
    await refuseNewerSchema(database);
    return await use(database);
  } finally {
    await database.close();
  }
}
