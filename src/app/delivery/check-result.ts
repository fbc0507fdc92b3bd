import { reasonOf } from "../../model/errors.js";

export interface Outcome {
  /** A warning is something that works, but likely not as the operator wants. */
  result: "ok" | "warning" | "fault";
  detail: string;
}

export interface Check extends Outcome {
  subject: string;
}

export const ok = (detail: string): Outcome => ({ result: "ok", detail });
export const warning = (detail: string): Outcome => ({ result: "warning", detail });
export const fault = (detail: string): Outcome => ({ result: "fault", detail });

/** An error is a fault. No outcome means that there was nothing to check. */
export async function attempt(subject: string, check: () => Promise<Outcome | undefined>): Promise<Check[]> {
  const outcome = await check().catch((error) => fault(reasonOf(error)));
  return outcome ? [{ subject, ...outcome }] : [];
}
