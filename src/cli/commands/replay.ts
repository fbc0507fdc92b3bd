import { openSink } from "../../app/delivery/open-sinks.js";
import { Replayer } from "../../app/delivery/replay.js";
import { withLedger } from "../../app/open.js";
import { UserError } from "../../model/errors.js";
import { clearProgress, counted, grouped, terminalLog as log, printJson, printLines, showProgress } from "../output.js";
import type { Call } from "../program.js";

interface Options {
  sink: string;
  since?: number;
  until?: number;
  session?: string[];
  setAside?: boolean;
  all?: boolean;
}

export async function replay({ options, config: load }: Call<Options>): Promise<number> {
  const { since, until, session: sessionIds, setAside, all } = options;
  if ((since ?? until ?? sessionIds ?? setAside ?? all) === undefined) {
    throw new UserError("Say what to send: --since, --until, --session, --set-aside or --all.");
  }
  if (since !== undefined && until !== undefined && since >= until)
    throw new UserError("--since must be before --until.");
  const config = await load();
  const sink = await openSink(config, options.sink, log);
  const totals = await withLedger(config, "existing", async (database) => {
    const replayer = new Replayer(sink, database, log, ({ delivered }) =>
      showProgress(() => `Sent ${counted(delivered, "event")}`),
    );
    await (setAside ? replayer.sendSetAside() : replayer.send({ since, until, sessionIds }));
    return replayer.totals;
  }).finally(() => sink.close());

  clearProgress();
  const { delivered, filtered, refused, last_refusal: reason } = totals;
  const lines = [
    `Sent ${counted(delivered, "event")} to ${sink.name}${filtered > 0 ? `; ${grouped(filtered)} filtered` : ""}.`,
  ];
  if (refused > 0) lines.push(`It refused ${counted(refused, "event")}: ${reason}`);
  await (options.json ? printJson({ sink: sink.name, ...totals }) : printLines(lines));
  return refused > 0 ? 1 : 0;
}
