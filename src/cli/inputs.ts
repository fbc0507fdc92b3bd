import { type OnBytes, sizeOf } from "../app/file-records.js";
import { listFiles } from "../sources/file/list.js";
import { showProgress } from "./output.js";

/** The files that a command's arguments name, and a callback that shows how much of them has been read. */
export async function inputFiles(args: string[], verb: string): Promise<{ paths: string[]; onBytes: OnBytes }> {
  const paths = await listFiles(args);
  const total = (await Promise.all(paths.map(sizeOf))).reduce<number>((sum, size) => sum + (size ?? Number.NaN), 0);
  let done = 0;
  const share = () => (total > 0 ? ` (${Math.floor((done * 100) / total)}%)` : "");
  return {
    paths,
    onBytes(count) {
      done += count;
      showProgress(() => `${verb}: ${(done / 1e6).toFixed(0)} MB${share()}`);
    },
  };
}
