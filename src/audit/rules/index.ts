import { approvalInputChanged } from "./approval-input-changed.js";
import { chainBroken } from "./chain-broken.js";
import { clockSkew } from "./clock-skew.js";
import { compactionLaundering } from "./compaction-laundering.js";
import { denyViolated } from "./deny-violated.js";
import { failOpen } from "./fail-open.js";
import { failuresUnderreported } from "./failures-underreported.js";
import { headConflict } from "./head-conflict.js";
import { invalidModification } from "./invalid-modification.js";
import { lateDecision } from "./late-decision.js";
import { pingMasksFailure } from "./ping-masks-failure.js";
import { rejectedRequest } from "./rejected-request.js";
import { replay } from "./replay.js";
import { resultWithoutRequest } from "./result-without-request.js";
import type { Rule } from "./rule.js";
import { ruleOfTwo } from "./rule-of-two.js";
import { signatureInvalid } from "./signature-invalid.js";
import { skillDigestMismatch } from "./skill-digest-mismatch.js";
import { sourceGap } from "./source-gap.js";
import { unevaluatedMethod } from "./unevaluated-method.js";
import { unguardedSession } from "./unguarded-session.js";
import { weakApproval } from "./weak-approval.js";

export const RULES: Rule[] = [
  failOpen,
  denyViolated,
  lateDecision,
  failuresUnderreported,
  resultWithoutRequest,
  approvalInputChanged,
  weakApproval,
  invalidModification,
  replay,
  clockSkew,
  rejectedRequest,
  chainBroken,
  signatureInvalid,
  headConflict,
  sourceGap,
  unguardedSession,
  unevaluatedMethod,
  pingMasksFailure,
  skillDigestMismatch,
  compactionLaundering,
  ruleOfTwo,
];
