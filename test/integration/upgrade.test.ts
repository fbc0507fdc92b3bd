import { test } from "vitest";
import { expectUpgrade, VERSIONS } from "../support/fixtures.js";
import { withDatabase } from "../support/ledger.js";
import { freshDatabase } from "../support/services.js";

test.each(VERSIONS)("the store that %s wrote opens, verifies and takes more on Postgres", async (version) => {
  await withDatabase(await freshDatabase(), (database) => expectUpgrade(database, version));
});
