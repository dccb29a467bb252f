// The system's status. The server only counts, so rates come from comparing its readings.

import { get } from "./api.js";
import { notice } from "./widgets.js";

const KEPT_MS = 60_000;
const WINDOW_MS = 10_000;

/** @typedef {Traffic & {at: number}} Reading */
/** @typedef {{rate?: number, errors?: number, p95?: number, series: number[]}} Pulse */

/** By process and module, as each replica has counters of its own. @type {Map<string, Reading[]>} */
const readings = new Map();

/** @returns {Promise<SystemStatus>} */
export async function readStatus() {
  /** @type {SystemStatus} */
  const status = await get("/system/status");
  const at = performance.now();
  for (const module of status.modules) {
    for (const side of [module, module.candidate]) {
      if (!side?.process || !side.traffic) continue;
      const { traffic } = side;
      const key = `${side.process.id} ${module.name}`;
      // Counters start again when a module comes back to a process.
      const kept = (readings.get(key) ?? []).filter((old) => at - old.at < KEPT_MS && old.requests <= traffic.requests);
      readings.set(key, [...kept, { ...traffic, at }]);
    }
  }
  return status;
}

/** How a module has done in one process over the last ten seconds. @type {(name: string, process?: Process | null) => Pulse} */
export function pulse(name, process) {
  const all = readings.get(`${process?.id} ${name}`) ?? [];
  if (all.length < 2) return { series: [] };
  const last = all[all.length - 1];
  const first = all.slice(0, -1).find((reading) => last.at - reading.at <= WINDOW_MS) ?? all[all.length - 2];
  const series = all.slice(1).map((reading, at) => rate(all[at], reading));
  const requests = last.requests - first.requests;
  if (!requests) return { rate: 0, series };
  const latency = last.latency.map((total, bucket) => total - first.latency[bucket]);
  return {
    rate: rate(first, last),
    errors: (last.errors - first.errors) / requests,
    p95: reach(latency, requests * 0.95),
    series,
  };
}

/** @type {(from: Reading, to: Reading) => number} */
const rate = (from, to) => ((to.requests - from.requests) * 1000) / (to.at - from.at);

/** The milliseconds within which `wanted` requests ended, taking each bucket as evenly filled. @type {(buckets: number[], wanted: number) => number | undefined} */
function reach(buckets, wanted) {
  for (const [bucket, count] of buckets.entries()) {
    if (count >= wanted) return (2 ** bucket * (1 + wanted / count)) / 1000;
    wanted -= count;
  }
}

/** How many events it has yet to handle. Null if it follows none, or that is not known. @param {Module} module */
export const lag = ({ subscriptions }) =>
  subscriptions.length && subscriptions.every((each) => each.lag !== null)
    ? subscriptions.reduce((sum, each) => sum + (each.lag ?? 0), 0)
    : null;

/** @param {Module} module */
export const parked = (module) => module.subscriptions.reduce((sum, each) => sum + each.parked, 0);

/** @param {Module} module */
export const stage = ({ mode, canary }) =>
  canary?.returned ? "canary, returned" : canary ? `canary ${canary.percent}%` : mode;

/** @type {(status: SystemStatus) => Child} */
export const configNotices = ({ config }) => [
  config.refused &&
    notice("bad", "The configuration file was refused", `${config.refused}. The one before is in force.`),
  config.needs_restart.length > 0 && notice("warn", "These changes need a restart", config.needs_restart.join(", ")),
];
