import { html } from "../dom.js";
import { count, duration, percent } from "../format.js";
import { configNotices, lag, parked, pulse, readStatus, stage } from "../system.js";
import { aside, badge, card, heading, link, notice, table } from "../widgets.js";
import { diagram } from "./diagram.js";

const LEGEND = { calls: "Calls", follows: "Events", trial: "On trial" };

/** @type {Page} */
export async function map() {
  const status = await readStatus();
  const rows = status.modules.map((module) => ({ ...module, ...pulse(module.name, module.process) }));
  const legend = Object.entries(LEGEND).map(([kind, name]) => html(`span.legend.${kind}`, {}, name));
  const details = table(rows, {
    Module: (it) => link(it.name, "extraction", { module: it.name }),
    Mode: (it) => [badge(it.mode, stage(it)), it.url && aside(it.url)],
    Database: (it) => it.data?.database ?? "–",
    Breaker: (it) => (it.breaker ? badge(it.breaker) : "–"),
    "Depends on": ({ neighbours }) =>
      Object.entries(neighbours).map(([kind, names]) => names.length > 0 && aside(`${kind} ${names.join(", ")}`)),
    "#Calls/s": (it) => count(it.rate),
    "#Errors": (it) => percent(it.errors),
    "#p95": (it) => duration(it.p95),
    "#Event lag": (it) => [count(lag(it)), parked(it) > 0 && aside(link(`${count(parked(it))} parked`, "events"))],
  });
  return [
    heading("Map", "Where each module runs and keeps its data, and how it has done in the last ten seconds.", legend),
    configNotices(status),
    status.modules.map(({ name, problem }) => problem && notice("bad", `${name} has a problem`, problem)),
    html("section.card.canvas.scrolls", { "data-key": "map" }, diagram(status)),
    card("Modules", details),
  ];
}
