import { parentPort, workerData } from "node:worker_threads";
import { Keyring } from "../../audit/check/keyring.js";
import { readAlone } from "../../audit/reader.js";
import { claims, type PostedJob, type PostedRaw, type SliceRead, sliceOf } from "./job.js";

const keyring = new Keyring(workerData);

parentPort?.on("message", ({ id, claimed, bytes, raws }: PostedJob) => {
  const all: PostedRaw[] = JSON.parse(raws);
  for (const slice of claims(claimed, all.length)) {
    const readings = sliceOf(all, slice).map((raw) =>
      readAlone(Object.assign(raw, { bytes: Buffer.from(bytes, raw.start, raw.end - raw.start) }), keyring),
    );
    parentPort?.postMessage({ id, slice, readings: JSON.stringify(readings) } satisfies SliceRead);
  }
});
