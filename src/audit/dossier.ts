import { PING } from "../acs/protocol.js";
import type { Exchange } from "../model/fact.js";
import type { Dossier, Evidence } from "../model/session.js";
import { account, type Entry, newEvidence } from "./evidence.js";

// Anyone who can reach a source can send a badly signed record under any session id. Such a record must not turn
// that session broken, unless it comes from a sender that also supplies the session's validly signed records.

const MAX_SENDERS = 16;
/** Stands for the senders that no longer fit in a list. */
const ANY_SENDER = "*";

export const newDossier = (): Dossier => ({ all: newEvidence(), soundSenders: [], suspectSenders: [] });

export function file(dossier: Dossier, entry: Entry, sender: string): void {
  const { exchange, relation, rejected } = entry;
  if (rejected && relation !== "answers") return;
  if (rejected || isSound(exchange)) {
    if (!rejected) enlist(dossier.soundSenders, sender);
    if (dossier.sound && isSound({ ...exchange, answer: undefined })) account(dossier.sound, entry);
  } else fileUnsigned(dossier, sender);
  account(dossier.all, entry);
}

/** The evidence into which something goes that no valid signature covers. */
export function fileUnsigned(dossier: Dossier, sender: string): Evidence {
  enlist(dossier.suspectSenders, sender);
  dossier.sound ??= structuredClone(dossier.all);
  return dossier.all;
}

/** The evidence that the verdict rests on. */
export function weighed({ all, sound, soundSenders, suspectSenders }: Dossier): Evidence {
  if (!sound || sound.validSignatures === 0) return all;
  return suspectSenders.some((sender) => sender === ANY_SENDER || includes(soundSenders, sender)) ? all : sound;
}

export const isOutsider = ({ soundSenders }: Dossier, exchange: Exchange, sender: string): boolean =>
  soundSenders.length > 0 && !includes(soundSenders, sender) && !isSound(exchange);

export function isSound({ request, answer, entries }: Exchange): boolean {
  const accepted = (message: typeof request | typeof answer) =>
    message === undefined ||
    (!message.flaw &&
      (message.signature.status === "valid" || (request.method === PING && message.signature.status === "missing")));
  return accepted(request) && accepted(answer) && !answer?.defects.length && !entries?.defects.length;
}

const includes = (senders: string[], sender: string) => senders.includes(sender) || senders.includes(ANY_SENDER);

function enlist(senders: string[], sender: string): void {
  if (!includes(senders, sender)) senders.push(senders.length < MAX_SENDERS ? sender : ANY_SENDER);
}
