import { type Checking, loadChecking } from "../../app/checking.js";
import type { Config } from "../../app/config/schema.js";
import { exitStatus, type Report } from "../../app/verify/report.js";
import { UserError } from "../../model/errors.js";
import type { Check } from "../../model/verdict.js";
import { inputFiles } from "../inputs.js";
import { clearProgress, counted, printJson, printLines, showProgress } from "../output.js";
import type { Call } from "../program.js";
import { verifyText } from "../verify-text.js";

interface Options {
  session?: string[];
  all?: boolean;
  bundle?: string;
  trust?: string[];
  checkpoint?: string[];
  require?: Check[];
}

export async function verify({ args, options, config: load }: Call<Options>): Promise<number> {
  const stored = Boolean(options.session ?? options.all);
  if ([args.length > 0, options.session, options.all, options.bundle].filter(Boolean).length !== 1) {
    throw new UserError("Say what to verify: files, or one of --session ID, --all and --bundle FILE.");
  }
  if (options.checkpoint && !stored)
    throw new UserError("--checkpoint needs the log, so it goes with --session or --all.");
  if (options.trust && args.length > 0)
    throw new UserError("Files have no anchors to trust. For a bundle, use --bundle FILE.");

  const config = await load();
  const checking = await loadChecking(config);
  let report: Report;
  if (stored) report = await fromLedger(options, config, checking);
  else if (options.bundle) report = await fromBundle(options.bundle, options, config, checking);
  else {
    const { paths, skipped, onBytes } = await inputFiles(args, "Verifying");
    report = await (await import("../../app/verify/files.js")).verifyFiles(paths, checking, onBytes);
    report.skipped = skipped;
  }

  clearProgress();
  const status = exitStatus(report, options.require);
  process.exitCode = status;
  await (options.json ? printJson(report) : printLines(verifyText(report)));
  return status;
}

async function fromBundle(path: string, options: Options, config: Config, checking: Checking): Promise<Report> {
  const [{ loadTrust }, { verifyBundle }] = await Promise.all([
    import("../../app/trust.js"),
    import("../../app/verify/bundle.js"),
  ]);
  return verifyBundle(path, await loadTrust(config.data_dir, options.trust), checking);
}

async function fromLedger(options: Options, config: Config, checking: Checking): Promise<Report> {
  const [{ loadTrust }, { verifyLedger }, { anchorSettings, withLedger }, { outsideCheckpoints }] = await Promise.all([
    import("../../app/trust.js"),
    import("../../app/verify/ledger.js"),
    import("../../app/open.js"),
    import("../../app/checkpoint-file.js"),
  ]);
  const trust = await loadTrust(config.data_dir, options.trust);
  // Read before the snapshot is taken, so that a running worker cannot make them newer than it.
  const outside = await outsideCheckpoints(options.checkpoint ?? [], anchorSettings(config).file, trust);
  return withLedger(config, "existing", (database) =>
    database.snapshot((sql) =>
      verifyLedger(sql, {
        sessionIds: options.session && [...new Set(options.session)],
        checking,
        trust,
        outside,
        onProgress: (stage, done, total) =>
          showProgress(
            () =>
              `Verifying: ${counted(done, stage, stage)}${total >= done ? ` (${Math.floor((done * 100) / total)}%)` : ""}`,
          ),
      }),
    ),
  );
}
