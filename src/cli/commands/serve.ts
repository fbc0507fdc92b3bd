import { pino } from "pino";
import { loadChecking } from "../../app/checking.js";
import type { Log } from "../../model/log.js";
import { printable } from "../../model/text.js";
import { runService } from "../../service/service.js";
import { badRecordReporter, terminalLog } from "../output.js";
import type { Call } from "../program.js";

export async function serve({ config: load }: Call): Promise<undefined> {
  const config = await load();
  const checking = await loadChecking(config);
  const log = process.stderr.isTTY ? terminalLog : jsonLog();
  const stopping = new AbortController();
  // `once`: a second signal ends the process at once, which loses nothing either.
  for (const signal of ["SIGINT", "SIGTERM"] as const) process.once(signal, () => stopping.abort());
  await runService({ config, checking, log, onQuarantined: badRecordReporter(log, "is quarantined") }, stopping.signal);
  // A connection to a service that is down could otherwise keep the process alive.
  process.exit();
}

function jsonLog(): Log {
  const options = { timestamp: pino.stdTimeFunctions.isoTime, formatters: { level: (level: string) => ({ level }) } };
  const logger = pino(options, process.stderr);
  const at = (level: keyof Log) => (message: string) => logger[level]("%s", printable(message));
  return { info: at("info"), warn: at("warn"), error: at("error") };
}
