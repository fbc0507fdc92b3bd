import { decisions } from "./decisions.js";
import { failures } from "./failures.js";
import { integrity } from "./integrity.js";
import { pipeline } from "./pipeline.js";

/** By file name. */
export const DASHBOARDS = { decisions, failures, integrity, pipeline };
export const FOLDER = new URL("../../dashboards/grafana/", import.meta.url);
