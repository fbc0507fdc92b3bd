import { hostname } from "node:os";
import { join } from "node:path";
import { lockFolder } from "../../ledger/folder-lock.js";
import { UserError } from "../../model/errors.js";
import { type Intake, type LiveSource, StreamLost } from "../../model/intake.js";
import type { Log } from "../../model/log.js";
import { randomId } from "../../sources/follow/places.js";
import type { Config } from "../config/schema.js";
import { readSmallFile } from "../keys/read-small-file.js";
import { createPrivateFile } from "../keys/write-private-file.js";
import { pause } from "../waking.js";
import { LedgerStore } from "./ledger-store.js";
import { ownFiles, stateFolder } from "./own-files.js";

const REOPEN_DELAY_MS = 1000;

/** Follows the files that `follow` names into the ledger, which also keeps their places. */
export async function startFollowing(config: Config, intake: Intake, log: Log): Promise<LiveSource | undefined> {
  if (config.follow.length === 0) return undefined;
  const { Follower } = await import("./follower.js");
  const folder = stateFolder(config.data_dir);
  const refusal = `Another worker follows files with the data folder ${config.data_dir}.`;
  const unlock = await lockFolder(join(folder, "follow.lock"), refusal);
  const stream = `follow:${await followerId(folder)}`;
  const stopping = new AbortController();
  let store = await LedgerStore.open(intake, stream);

  async function run(): Promise<void> {
    for (; !stopping.signal.aborted; store = await LedgerStore.open(intake, stream)) {
      const follower = new Follower({
        patterns: config.follow,
        own: ownFiles(config),
        store,
        log,
        host: config.host_name ?? hostname(),
        labels: config.label,
        send: (parcel) => store.send(parcel),
      });
      try {
        return await follower.follow(stopping.signal, () => store.caughtUp());
      } catch (error) {
        if (!(error instanceof StreamLost)) throw error;
        log.warn("A commit of followed lines was cut off. Reading resumes from the ledger's position.");
        await pause(REOPEN_DELAY_MS, stopping.signal);
      } finally {
        await follower.close();
      }
    }
  }

  log.info(`Following ${config.follow.join(", ")}.`);
  const done = run().finally(unlock);
  // The source can fail before its caller has looked at `done`.
  const ended = done.catch(() => {});
  return {
    done,
    ends: async () => store.ends(),
    stop() {
      stopping.abort();
      return ended;
    },
  };
}

/** Tells this worker's places from those of other workers on the same ledger. A host name can change. */
async function followerId(folder: string): Promise<string> {
  const path = join(folder, "follow-id");
  await createPrivateFile(path, `${randomId()}\n`);
  const id = String(await readSmallFile(path, "the follower's id", 1024)).trim();
  if (!/^\w{1,64}$/.test(id)) throw new UserError(`${path} is damaged. Delete it to read every followed file again.`);
  return id;
}
