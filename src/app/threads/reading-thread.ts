import { parentPort, workerData } from "node:worker_threads";
import { Keyring } from "../../audit/check/keyring.js";
import { readAlone } from "../../audit/reader.js";
import { claims, type PostedJob, type PostedRaw, type SliceRead, sliceOf } from "./job.js";
import { packReading } from "./wire.js";

const keyring = new Keyring(workerData);

parentPort?.on("message", ({ id, claimed, bytes, raws, depth }: PostedJob) => {
  const all: PostedRaw[] = JSON.parse(raws);
  for (const slice of claims(claimed, all.length)) {
    const readings = sliceOf(all, slice).map(([start, length, stream, receivedAt, resendable]) => {
      const origin = { stream, position: 0, sender: "" };
      const raw = { origin, receivedAt, resendable, bytes: Buffer.from(bytes, start, length) };
      const reading = readAlone(raw, keyring, depth);
      return reading && packReading(reading);
    });
    parentPort?.postMessage({ id, slice, readings: JSON.stringify(readings) } satisfies SliceRead);
  }
});
