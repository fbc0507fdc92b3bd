import { z } from "zod";
import { isStorableId, MAX_ID_LENGTH } from "../../model/text.js";

export const MAX_LABELS = 32;

const text = z.string().min(1);
export const hostName = z.string().refine(isStorableId, `must have 1 to ${MAX_ID_LENGTH} characters`);

export const labels = z
  .record(z.string(), z.string().refine(isStorableId, `a label's value must have 1 to ${MAX_ID_LENGTH} characters`))
  .refine(
    (all) => Object.keys(all).every((name) => /^[A-Za-z][\w.-]{0,63}$/.test(name)),
    "a label's name must be a letter, and then up to 63 letters, digits, '.', '_' or '-'",
  )
  .refine((all) => Object.keys(all).length <= MAX_LABELS, `there can be at most ${MAX_LABELS} labels`);

/** docs/shipping.md describes each key. */
export const shipKeys = {
  follow: z.array(text).default([]),
  host_name: hostName.optional(),
  label: labels.default({}),
  ship: z
    .strictObject({
      to: text.optional(),
      token: text.optional(),
      token_file: text.optional(),
      ca_file: text.optional(),
      cert_file: text.optional(),
      key_file: text.optional(),
    })
    .prefault({}),
};
