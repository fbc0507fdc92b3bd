// The text of the private key file: the seeds of the newest generation, and the public keys of all.
import { isDeepStrictEqual } from "node:util";
import { decodeBase64 } from "../../acs/base64.js";
import { asObject, type Json } from "../../acs/json.js";
import { generationOf, type Seeds, type Signer, signerFromSeeds } from "../../evidence/checkpoint.js";
import { SEED_LENGTH } from "../../evidence/note.js";
import {
  generationsFromJson,
  generationsToJson,
  type KeyGeneration,
  PRIVATE_KEYS_FORMAT,
  parseKeyDocument,
  type Refuse,
  refusing,
  TRUST_FORMAT,
  type Trust,
} from "../../evidence/trust.js";

export interface Keys {
  signer: Signer;
  trust: Trust;
}

export function formatKeyFile({ ed25519, mlDsa65 }: Seeds, trust: Trust): string {
  const seeds = { ed25519: ed25519.toString("base64"), ml_dsa_65: mlDsa65?.toString("base64") };
  return `${JSON.stringify({ format: PRIVATE_KEYS_FORMAT, seeds, keys: generationsToJson(trust) }, null, 2)}\n`;
}

export function parseKeyFile(text: string, path: string): Keys {
  const refuse: Refuse = refusing(`the key file ${path}`);
  const { format, seeds, keys } = parseKeyDocument(text, refuse);
  if (format === TRUST_FORMAT) refuse("it holds only public keys, which cannot sign");
  if (format !== PRIVATE_KEYS_FORMAT) refuse(`the format is not ${PRIVATE_KEYS_FORMAT}`);
  const trust = generationsFromJson(keys, refuse);
  const newest = trust.keys.at(-1) as KeyGeneration;

  const seedIn = (value: Json | undefined): Buffer => {
    const seed = decodeBase64(value);
    return seed?.length === SEED_LENGTH ? seed : refuse("a private seed is missing or damaged");
  };
  const { ed25519, ml_dsa_65: mlDsa65 } = asObject(seeds);
  const signer = signerFromSeeds(newest.origin, {
    ed25519: seedIn(ed25519),
    mlDsa65: mlDsa65 === undefined ? undefined : seedIn(mlDsa65),
  });
  // Any 32 bytes are a seed, so a damaged one would sign checkpoints that nobody can verify.
  if (!isDeepStrictEqual(generationOf(signer, newest.createdAt), newest)) {
    refuse("it is damaged, for its private seeds do not give its newest public keys");
  }
  return { signer, trust };
}
