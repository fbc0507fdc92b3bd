import { chooseFiles } from "../app/choose-files.js";
import { sizeOf } from "../app/file-records.js";
import { showProgress, terminalLog } from "./output.js";

/** The files that a command's arguments name, and a callback that shows how much of them has been read. */
export async function inputFiles(args: string[], verb: string) {
  const { paths, skipped } = await chooseFiles(args);
  for (const path of skipped) terminalLog.warn(`Skipped ${path}: it does not start like a log that acs-trail reads.`);
  const total = (await Promise.all(paths.map(sizeOf))).reduce<number>((sum, size) => sum + (size ?? Number.NaN), 0);
  let done = 0;
  const share = () => (total > 0 ? ` (${Math.floor((done * 100) / total)}%)` : "");
  return {
    paths,
    skipped,
    onBytes(count: number) {
      done += count;
      showProgress(() => `${verb}: ${(done / 1e6).toFixed(0)} MB${share()}`);
    },
  };
}
