import { withLedger } from "../../app/open.js";
import { versionOf } from "../../ledger/migrate.js";
import { type DutyName, grantDuty } from "../../ledger/roles.js";
import { UserError } from "../../model/errors.js";
import { printLines } from "../output.js";
import type { Call } from "../program.js";

const CAN: Record<DutyName, string> = {
  worker: "run workers, and cannot change or remove evidence",
  reader: "query the schema acs, and cannot read content or write",
  eraser: "run erase and expire, each with a tombstone, and can write nothing else",
  hold: "add, release and list legal holds",
};

export async function migrate({ options, config }: Call<{ [Duty in DutyName as `${Duty}Role`]?: string }>) {
  const roles = (Object.keys(CAN) as DutyName[]).flatMap((duty) => {
    const role = options[`${duty}Role`];
    return role === undefined ? [] : [{ duty, role }];
  });
  if (new Set(roles.map(({ role }) => role)).size < roles.length) throw new UserError("Each duty needs its own role.");
  await withLedger(await config(), "create", async (database) => {
    await printLines([`The ledger is at schema version ${await versionOf(database)}.`]);
    for (const { duty, role } of roles) {
      await grantDuty(database, role, duty);
      await printLines([`The role ${role} can now ${CAN[duty]}.`]);
    }
  });
  return undefined;
}
