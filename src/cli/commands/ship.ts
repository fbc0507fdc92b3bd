import { openDestination } from "../../app/ship/open-destination.js";
import { shipFiles } from "../../app/ship/ship.js";
import { EXIT, UserError } from "../../model/errors.js";
import { counted, terminalLog as log, printJson, printLines } from "../output.js";
import type { Call } from "../program.js";

interface Options {
  once?: boolean;
  to?: string;
  tokenFile?: string;
}

export async function ship({ args, options, config: load }: Call<Options>): Promise<number> {
  const config = await load();
  config.ship.to = options.to ?? config.ship.to;
  config.ship.token_file = options.tokenFile ?? config.ship.token_file;
  const patterns = args.length > 0 ? args : config.follow;
  if (patterns.length === 0) throw new UserError("Name the files, folders or globs to ship.");
  if (patterns.includes("-")) throw new UserError("ship cannot keep its place in standard input. Write it to a file.");
  const destination = await openDestination(config);

  const stopping = new AbortController();
  // `once`: a second signal ends the process at once, which loses nothing either.
  for (const signal of ["SIGINT", "SIGTERM"] as const) process.once(signal, () => stopping.abort());
  const once = options.once ?? false;
  const shipped = await shipFiles({ patterns, once, config, destination, log }, stopping.signal);
  const { records, unfinished, unreadable, missing, complete } = shipped;
  await (options.json
    ? printJson(shipped)
    : printLines([`Sent ${counted(records, "record")} to ${destination.name}.`]));
  if (!once) return EXIT.passed;

  for (const path of unfinished) log.warn(`${path} ends in a half-written record, which is sent once it is whole.`);
  for (const pattern of missing) log.error(`Cannot read ${pattern}: there is no such file.`);
  if (!complete) log.error("Not everything was sent. Run the command again: it carries on from what was sent.");
  return complete && unreadable.length + missing.length === 0 ? EXIT.passed : EXIT.error;
}
