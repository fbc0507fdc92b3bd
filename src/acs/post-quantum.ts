// FIPS 204 and FIPS 205 signatures in their pure form, with an empty context.
import { createRequire } from "node:module";
import type { Signer } from "@noble/post-quantum/utils.js";
import { decodeBase64 } from "./base64.js";

// Loaded on first use, because most commands never meet such a signature.
const load = createRequire(import.meta.url);
const mlDsa = (): typeof import("@noble/post-quantum/ml-dsa.js") => load("@noble/post-quantum/ml-dsa.js");
const slhDsa = (): typeof import("@noble/post-quantum/slh-dsa.js") => load("@noble/post-quantum/slh-dsa.js");

const ALGORITHMS = {
  "ML-DSA-44": { keyLength: 1312, variants: () => [mlDsa().ml_dsa44] },
  "ML-DSA-65": { keyLength: 1952, variants: () => [mlDsa().ml_dsa65] },
  "ML-DSA-87": { keyLength: 2592, variants: () => [mlDsa().ml_dsa87] },
  // ACS does not fix the hash family, and a key does not show it.
  "SLH-DSA-128s": { keyLength: 32, variants: () => [slhDsa().slh_dsa_sha2_128s, slhDsa().slh_dsa_shake_128s] },
} satisfies Record<string, { keyLength: number; variants(): Signer[] }>;

export type PostQuantumAlgorithm = keyof typeof ALGORITHMS;

export const isPostQuantum = (algorithm: string): algorithm is PostQuantumAlgorithm =>
  Object.hasOwn(ALGORITHMS, algorithm);

export const publicKeyLength = (algorithm: PostQuantumAlgorithm): number => ALGORITHMS[algorithm].keyLength;

/** False, never an exception, for a key or signature of the wrong length. */
export function verifyPostQuantum(
  algorithm: PostQuantumAlgorithm,
  publicKey: Uint8Array,
  message: Uint8Array,
  signature: Uint8Array,
): boolean {
  const { keyLength, variants } = ALGORITHMS[algorithm];
  if (publicKey.length !== keyLength) return false;
  return variants().some(
    (variant) => signature.length === variant.lengths.signature && variant.verify(signature, message, publicKey),
  );
}

/** Checks the `value` of an ACS signature. */
export function verifyPostQuantumValue(
  algorithm: PostQuantumAlgorithm,
  publicKey: Uint8Array,
  signedText: string,
  value: string,
): boolean {
  const signature = decodeBase64(value);
  return signature !== undefined && verifyPostQuantum(algorithm, publicKey, Buffer.from(signedText), signature);
}

/** The secret key stays inside `sign`, where no logger can reach it. */
export function mlDsa65FromSeed(seed: Uint8Array): { publicKey: Buffer; sign(message: Uint8Array): Buffer } {
  const { ml_dsa65 } = mlDsa();
  const { publicKey, secretKey } = ml_dsa65.keygen(seed);
  return { publicKey: Buffer.from(publicKey), sign: (message) => Buffer.from(ml_dsa65.sign(message, secretKey)) };
}
