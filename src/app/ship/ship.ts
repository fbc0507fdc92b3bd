import { hostname } from "node:os";
import { reasonOf, UserError } from "../../model/errors.js";
import type { Log } from "../../model/log.js";
import type { Config } from "../config/schema.js";
import { backOffMs, pause } from "../waking.js";
import { type Destination, type Parcel, RetryLater } from "./destination.js";
import { Follower } from "./follower.js";
import { ownFiles, stateFolder } from "./own-files.js";
import { StateFile } from "./state-file.js";

const MAX_BACK_OFF_MS = 5000;
const MAX_RETRY_AFTER_MS = 300_000;
const REPEAT_WARNING_MS = 600_000;
/** How long `once` waits for a destination that is down. */
const ONCE_PATIENCE_MS = 30_000;
const MAX_ONCE_ROUNDS = 10;
/** After a stop, the parcel under way may still be acknowledged, which saves sending it again. */
const STOP_PATIENCE_MS = 2000;

export interface ShipOptions {
  patterns: string[];
  /** Send what is there, and return. */
  once: boolean;
  config: Config;
  destination: Destination;
  log: Log;
}

export interface Shipped {
  records: number;
  skipped: string[];
  /** Files that end within a record, which was kept back. */
  unfinished: string[];
  unreadable: string[];
  missing: string[];
  /** Whether all else that was there has been sent. */
  complete: boolean;
}

class Stopped extends Error {}

/** Follows files and sends their lines until `stopped`. Closes the destination. */
export async function shipFiles(options: ShipOptions, stopped: AbortSignal): Promise<Shipped> {
  const { patterns, once, config, destination, log } = options;
  const store = await StateFile.open(stateFolder(config.data_dir));
  if (!once) log.info(`Following ${patterns.join(", ")}, and sending to ${destination.name}.`);
  let records = 0;
  const follower = new Follower({
    patterns,
    own: ownFiles(config),
    store,
    log,
    host: config.host_name ?? hostname(),
    labels: config.label,
    async send(parcel) {
      await deliver(parcel);
      records += parcel.lines.length;
    },
  });

  async function deliver(parcel: Parcel): Promise<void> {
    const since = Date.now();
    for (let failures = 0, warnedAt = 0; !stopped.aborted; failures++) {
      try {
        await destination.send(parcel);
        if (warnedAt > 0) log.info(`Sending to ${destination.name} works again.`);
        return;
      } catch (error) {
        if (stopped.aborted) break;
        if (error instanceof UserError && records === 0) throw error;
        const trouble = `Cannot send to ${destination.name}: ${reasonOf(error).replace(/\.$/, "")}.`;
        if (once && Date.now() - since > ONCE_PATIENCE_MS) {
          throw new UserError(`${trouble} Run the command again: it carries on from what was sent.`);
        }
        if (Date.now() - warnedAt > REPEAT_WARNING_MS) {
          warnedAt = Date.now();
          log.warn(`${trouble} Trying again; the lines wait in their files.`);
        }
        const asked = error instanceof RetryLater ? Math.min(error.afterMs, MAX_RETRY_AFTER_MS) : 0;
        await pause(asked + backOffMs(failures, MAX_BACK_OFF_MS), stopped);
      }
    }
    throw new Stopped();
  }

  const cutOff = () => setTimeout(() => void destination.close(), STOP_PATIENCE_MS).unref();
  stopped.addEventListener("abort", cutOff, { once: true });
  let complete = false;
  try {
    if (!once) await follower.follow(stopped);
    else for (let rounds = 0; !complete && rounds < MAX_ONCE_ROUNDS; rounds++) complete = await follower.round(stopped);
  } catch (error) {
    if (!(error instanceof Stopped)) throw error;
  } finally {
    stopped.removeEventListener("abort", cutOff);
    await destination.close();
    await follower.close();
    await store.close();
  }
  const { skipped, unfinished, failed } = follower.notices;
  const { missing } = follower;
  return { records, skipped: [...skipped], unfinished: [...unfinished], unreadable: [...failed], missing, complete };
}
