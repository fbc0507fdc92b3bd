import type { Holder } from "../../model/answers/access.js";
import type { Page } from "../../model/answers/common.js";
import type { Verification } from "../../model/answers/evidence.js";
import type { FailureGroupsPage, FailureItem, Incident } from "../../model/answers/failures.js";
import type { Finding } from "../../model/answers/findings.js";
import type { Overview } from "../../model/answers/overview.js";
import type { SessionDetail, SessionItem } from "../../model/answers/sessions.js";
import type { Status } from "../../model/answers/status.js";
import type { StepContent, StepDetail } from "../../model/answers/step-detail.js";
import type { Action, Step } from "../../model/answers/steps.js";
import { href, type Query } from "./route.js";
import type { Resource } from "./use-load.js";

const at = <T>(path: string, query?: Query): Resource<T> => ({ address: href(`/v1/${path}`, query) });

export const api = {
  holder: () => at<Holder>("whoami"),
  status: () => at<Status>("status"),
  overview: (query: Query) => at<Overview>("overview", query),
  sessions: (query: Query) => at<Page<SessionItem>>("sessions", query),
  failures: (query: Query) => at<Page<FailureItem>>("failures", query),
  failureGroups: (query: Query) => at<FailureGroupsPage>("failures/groups", query),
  incidents: (query: Query) => at<Page<Incident>>("incidents", query),
  findings: (query: Query) => at<Page<Finding>>("findings", query),
  session: (session: string) => at<SessionDetail>("session", { session }),
  sessionSteps: (session: string, query: Query) => at<Page<Step>>("session/steps", { session, ...query }),
  action: (session: string, request: string) => at<Action>("action", { session, request }),
  step: (session: string, request: string) => at<StepDetail>("step", { session, request }),
  content: (session: string, request: string) => at<StepContent>("content", { session, request }),
  verification: (session: string) => at<Verification>("verification", { session }),
  bundle: (session: string, subagents: boolean) => at<never>("bundle", { session, subagents, partial: true }),
};
