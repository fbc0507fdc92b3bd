import { loadChecking } from "../../app/checking.js";
import { openSinks } from "../../app/delivery/open-sinks.js";
import { withWorker } from "../../app/import-files.js";
import { withLedger, workerSettings } from "../../app/open.js";
import { retryQuarantine } from "../../app/retry-quarantine.js";
import { countQuarantine, FIRST, listQuarantine, parseQuarantineId } from "../../ledger/quarantine.js";
import { quarantinedBytes } from "../../ledger/quarantine-bytes.js";
import { UserError } from "../../model/errors.js";
import { quoted } from "../../model/text.js";
import { badRecordReporter, counted, terminalLog as log, placeOf, printJson, printLines } from "../output.js";
import type { Call } from "../program.js";

interface Options {
  code?: string;
  after?: string;
  limit: number;
  show?: string;
  retry?: boolean;
}

export async function quarantine(call: Call<Options>): Promise<undefined> {
  const { show, retry } = call.options;
  await (retry ? retryAll(call) : show === undefined ? list(call) : showOne(show, call));
}

function idOf(text: string) {
  const id = parseQuarantineId(text);
  if (!id) throw new UserError(`${quoted(text)} is not the id of a quarantined record, which looks like 12.0.`);
  return id;
}

async function list({ options: { code, after, limit, json }, config }: Call<Options>): Promise<void> {
  if (!Number.isSafeInteger(limit) || limit < 1) throw new UserError("--limit must be a whole number of at least 1.");
  const from = after === undefined ? FIRST : idOf(after);
  const [records, total] = await withLedger(await config(), "existing", (database) =>
    Promise.all([listQuarantine(database, code, from, limit), countQuarantine(database, code)]),
  );
  if (json) await printJson(records);
  else {
    const lines = records.map(({ id, origin, code, reason }) => {
      const host = origin.host === undefined ? "" : `${origin.host}: `;
      return `${id.padEnd(10)} ${code.padEnd(15)} ${host}${placeOf(origin)}: ${reason}`;
    });
    await printLines(total === 0 ? ["Nothing is in quarantine."] : lines);
  }
  const last = records.at(-1);
  if (last && records.length === limit && total > limit)
    log.info(`There are ${total} in all. Go on with --after ${last.id}.`);
}

async function showOne(id: string, { config }: Call<Options>): Promise<void> {
  const wanted = idOf(id);
  const bytes = await withLedger(await config(), "existing", (database) => quarantinedBytes(database, wanted));
  if (bytes === undefined) throw new UserError(`No quarantined record has the id ${id}.`);
  if (bytes === null)
    throw new UserError(
      `Record ${id} was over the size limit or of an erased session, so only its origin and digest were kept.`,
    );
  if (process.stdout.isTTY) await printLines([String(bytes)]);
  else process.stdout.write(bytes);
}

async function retryAll({ options: { code, json }, config: load }: Call<Options>): Promise<void> {
  const config = await load();
  const [checking, sinks] = [await loadChecking(config), await openSinks(config, log)];
  const onQuarantined = badRecordReporter(log, "is quarantined again");
  const counts = await withLedger(config, "existing", (database) =>
    withWorker({ ...workerSettings(config), database, checking, sinks, log, onQuarantined }, ({ ingest }) =>
      retryQuarantine(database, ingest, code),
    ),
  );
  const text = `Read ${counted(counts.released, "record")}; ${counts.still_held} still cannot be read, and stay in quarantine.`;
  await (json ? printJson(counts) : printLines([text]));
}
