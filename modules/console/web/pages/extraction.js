import { html } from "../dom.js";
import { count, duration, percent, words } from "../format.js";
import { configNotices, pulse, readStatus, stage } from "../system.js";
import { address, aside, badge, card, empty, facts, heading, notice, prose, table } from "../widgets.js";

const STAGES = {
  local: "In the monolith",
  shadow: "Reads are compared",
  canary: "A share goes over",
  remote: "Its own process",
  moved: "Its own database",
};

/** @type {Page} */
export async function extraction(query) {
  const status = await readStatus();
  const { modules } = status;
  const module =
    modules.find((it) => it.name === query.get("module")) ?? modules.find((it) => it.mode !== "local") ?? modules[0];
  const tabs = modules.map((it) =>
    html(
      "a",
      { href: address("extraction", { module: it.name }), "aria-current": it === module && "page" },
      it.name,
      badge(it.process ? it.mode : "unreachable", it.process ? stage(it) : "unreachable"),
    ),
  );
  return [
    heading("Extraction", "Move a module to its own process and database, one safe step at a time."),
    configNotices(status),
    html("nav.tabs", { "aria-label": "Modules" }, tabs),
    card(module.name, [stages(module), nextStep(module)], module.url && aside(module.url)),
    module.shadow &&
      card("Shadow", shadow(module.shadow.routes), aside(`${module.shadow.sample_percent}% of reads are compared`)),
    module.canary && card("Canary", canary(module, module.canary)),
    card("Data", data(module)),
  ];
}

/** @param {Module} module */
function stages({ mode, data }) {
  const now = Object.keys(STAGES).indexOf(mode === "remote" && data && data.database !== "main" ? "moved" : mode);
  return html(
    "ol.stages",
    {},
    Object.entries(STAGES).map(([name, meaning], at) =>
      html(
        at <= now ? "li.reached" : "li",
        { "aria-current": at === now && "step" },
        html("strong", {}, words(name)),
        aside(meaning),
      ),
    ),
  );
}

/** @param {Module} module */
function nextStep({ name, next, routes }) {
  const step = prose(next.step.replace("--peer URL", `--peer ${location.origin}`));
  return [
    notice(
      next.safe ? "good" : "warn",
      next.safe ? "Next step" : "Next step, which is not safe yet",
      html("p", {}, step),
      html(
        "ul",
        {},
        next.obstacles.map((obstacle) => html("li", {}, prose(obstacle))),
      ),
    ),
    html(
      "p.remark",
      {},
      routes.length > 0 && `Only these routes are leaving: ${routes.join(", ")}. `,
      prose(`Routing is set under \`[modules.${name}]\` in \`banyan.toml\`, and a change applies within a second.`),
    ),
  ];
}

/** @param {ShadowedRoute[]} routes */
const shadow = (routes) =>
  table(
    routes,
    {
      Route: (it) => html("code", {}, it.route),
      "#Match": (it) => percent(it.match_rate),
      "#Compared": (it) => count(it.matched + it.differed),
      "#Unanswered": (it) => count(it.failed),
      "#p95 here": (it) => duration(it.local.p95_ms),
      "#p95 there": (it) => duration(it.candidate.p95_ms),
      Differences: ({ differences }) =>
        differences.length
          ? differences.map((it) => html("div", {}, html("code", {}, it.path), ` ${it.how}, ${count(it.count)} times`))
          : "None",
    },
    { none: empty("No reads have been compared yet", "They are counted as the module's GET routes are used.") },
  );

/** @type {(module: Module, report: NonNullable<Module["canary"]>) => Child} */
function canary({ name, process, candidate }, report) {
  const share = report.returned ? 0 : report.percent / 100;
  const sides = [
    { side: "Local module", share: 1 - share, ...pulse(name, process) },
    { side: "Candidate", share, ...pulse(name, candidate?.process) },
  ];
  return [
    report.returned && notice("bad", "All traffic has returned to the local module", report.returned),
    table(sides, {
      "Last ten seconds": (it) => it.side,
      "#Share of callers": (it) => percent(it.share),
      "#Calls/s": (it) => count(it.rate),
      "#Errors": (it) => percent(it.errors),
      "#p95": (it) => duration(it.p95),
    }),
    html(
      "p.remark",
      {},
      `The candidate has had ${count(report.calls)} calls: ${count(report.failed)} failed and ${count(report.slow)} were slow.`,
    ),
  ];
}

/** @param {Module} module */
function data({ data }) {
  if (!data) return empty("Not known", "The module does not answer.");
  const { database, moving, old_copies } = data;
  return facts({
    Database: database,
    Moving: moving && `from ${moving.from} to ${moving.to}`,
    [words(moving?.step ?? "")]: moving && [
      html("progress", { max: 100, value: moving.percent }),
      ` ${moving.percent}%`,
    ],
    "Old copies": old_copies.join(", ") || "None",
  });
}
