// Draws the map: modules in their processes, over the databases that hold their schemas.

import { svg } from "../dom.js";
import { count, duration, percent } from "../format.js";
import { lag, parked, pulse, stage } from "../system.js";
import { address } from "../widgets.js";
import { arrange, connect, TILE } from "./layout.js";

/** @import { Box, Edge, Group, Tile } from "./layout.js" */

const SCHEMA_WIDTH = 96;

/** @type {(style: string, x: number, y: number, content: string) => Element} */
const text = (style, x, y, content) => svg(`text.${style}`, { x, y }, content);

/** @type {(style: string, box: Box, rx: number) => Element} */
const rect = (style, { x, y, width, height }, rx) => svg(`rect.${style}`, { x, y, width, height, rx });

/** @param {SystemStatus} status */
export function diagram(status) {
  const groups = arrange(status);
  const tiles = groups.flatMap((group) => group.tiles);
  const stores = databases(status.modules, groups);
  const boxes = [...groups, ...stores];
  const width = Math.max(...boxes.map((box) => box.x + box.width)) + 1;
  const height = Math.max(...boxes.map((box) => box.y + box.height)) + 1;
  const edges = connect(tiles);
  // From the top down, so that a line passes behind the tiles in its way.
  const links = tiles
    .toSorted((a, b) => a.row - b.row)
    .map((it) =>
      svg(
        "a",
        { href: address("extraction", { module: it.module.name }), "data-key": `${it.module.name} ${it.isCandidate}` },
        tile(it),
        edges.filter(({ from }) => from === it).map(line),
      ),
    );
  return svg(
    "svg.map",
    { viewBox: `0 0 ${width} ${height}`, width, role: "group", "aria-label": "Map of the modules" },
    svg("defs", {}, ["calls", "follows", "broken"].map(arrowhead)),
    svg(
      "g",
      {},
      stores.map((store) => database(store, groups)),
    ),
    svg("g", {}, groups.map(processBox)),
    svg(
      "g",
      {},
      tiles.filter((it) => it.isCandidate).map((candidate) => trial(candidate, tiles)),
    ),
    svg("g", {}, links),
  );
}

/** @param {Edge} edge */
const line = ({ from, to, kind, path }) =>
  svg(
    `path.edge.${kind}${to.process ? "" : ".broken"}`,
    { d: path },
    svg("title", {}, `${from.module.name} ${kind} ${to.module.name}`),
  );

/** @param {string} id */
const arrowhead = (id) =>
  svg(
    "marker",
    { id, viewBox: "0 0 8 8", refX: 7, refY: 4, markerWidth: 5, markerHeight: 5, orient: "auto-start-reverse" },
    svg("path", { d: "M0,0 8,4 0,8z" }),
  );

/** @param {Group} group */
function processBox(group) {
  const { module, process } = group.tiles.find((it) => it.process) ?? group.tiles[0];
  const bottom = group.y + group.height;
  return [
    rect(process || module.routes.length ? "process" : "process.broken", group, 16),
    text("caption", group.x + 20, bottom - 28, group.isHere ? "This process" : (module.url?.split("//")[1] ?? "")),
    text(
      "label",
      group.x + 20,
      bottom - 13,
      process ? `pid ${process.pid} · v${process.version}${process.workers ? "" : " · no workers"}` : "",
    ),
  ];
}

/** @type {(candidate: Tile, tiles: Tile[]) => Element} */
function trial(candidate, tiles) {
  const { x } = tiles.find((it) => it.module === candidate.module && !it.isCandidate) ?? candidate;
  return svg("path.edge.trial", { d: `M${x + TILE.width},${candidate.y + TILE.height / 2} H${candidate.x}` });
}

/** @param {Tile} tile */
function tile({ module, isCandidate, process, x, y }) {
  const { rate, errors, p95, series } = pulse(module.name, process);
  const [tone, note] = isCandidate ? candidateNote(module) : noteOn(module);
  const mode = isCandidate ? "candidate" : stage(module);
  const figures = [
    ["calls/s", count(rate)],
    ["errors", percent(errors)],
    ["p95", duration(p95)],
  ];
  const peak = Math.max(1, ...series);
  const points = series.map(
    (value, at) => `${TILE.width - 14 - (series.length - 1 - at) * 2.2},${94 - (value / peak) * 13}`,
  );
  return svg(
    `g.tile.${isCandidate ? "candidate" : module.mode}.is-${tone}`,
    { transform: `translate(${x} ${y})` },
    rect("face", { x: 0, y: 0, ...TILE }, 11),
    text("name", 14, 25, module.name),
    text("mode", TILE.width - 14, 24, mode),
    figures.map(([label, value], at) => [
      text(label === "errors" && errors ? "figure.failing" : "figure", 14 + at * 68, 52, value),
      text("label", 14 + at * 68, 66, label),
    ]),
    svg("circle.lamp", { cx: 18, cy: 87, r: 3.5 }),
    text("note", 28, 91, note),
    svg("polyline.spark", { points: points.join(" ") }),
  );
}

/** The one thing that is most worth saying. @type {(module: Module) => [Tone, string]} */
function noteOn(module) {
  if (!module.process) return ["bad", module.breaker === "open" ? "unreachable · breaker open" : "does not answer"];
  if (module.mode === "remote" && module.breaker !== "closed")
    return ["bad", `breaker ${module.breaker?.replace("_", "-")}`];
  if (module.subscriptions.some((each) => each.problem)) return ["warn", "events held up"];
  if (parked(module)) return ["warn", `${count(parked(module))} parked`];
  if (module.data?.moving) return ["busy", `data ${module.data.moving.step}`];
  if (module.subscriptions.length) return ["good", `event lag ${count(lag(module))}`];
  return ["good", module.mode === "remote" ? "breaker closed" : "serving"];
}

/** @type {(module: Module) => [Tone, string]} */
function candidateNote({ candidate, routes, canary, breaker }) {
  if (!candidate && !routes.length) return ["bad", "does not answer"];
  if (canary?.returned) return ["bad", "traffic returned"];
  return [breaker === "closed" ? "good" : "bad", `breaker ${breaker?.replace("_", "-")}`];
}

/** @typedef {Box & {name: string, held: Module[]}} Store */

/** A schema that is moving is in both. @type {(modules: Module[], groups: Group[]) => Store[]} */
function databases(modules, groups) {
  const placesOf = (/** @type {Module} */ { data }) => (data ? [data.database, data.moving?.to ?? data.database] : []);
  const inOrder = [...new Set(groups.flatMap((group) => group.tiles.map((it) => it.module)))];
  const y = Math.max(...groups.map((group) => group.y + group.height)) + 36;
  let next = 1;
  return [...new Set(inOrder.flatMap(placesOf))].map((name) => {
    const held = modules.filter((module) => placesOf(module).includes(name));
    const above = groups.find((group) => group.tiles.some((it) => held.includes(it.module))) ?? groups[0];
    const width = Math.max(above.width, held.length * (SCHEMA_WIDTH + 8) + 32);
    const x = Math.max(next, above.x + (above.width - width) / 2);
    next = x + width + 28;
    return { name, held, x, y, width, height: 76 };
  });
}

/** @type {(store: Store, groups: Group[]) => Child} */
function database(store, groups) {
  const { x, y, width, name, held } = store;
  const roots = groups
    .filter((group) => group.tiles.some((it) => held.includes(it.module)))
    .map((group) => {
      const start = group.x + group.width / 2;
      const end = Math.min(Math.max(start, x + 40), x + width - 40);
      return svg("path.root", {
        d: `M${start},${group.y + group.height} V${y - 36} C${start},${y - 8} ${end},${y - 30} ${end},${y}`,
      });
    });
  const schemas = held.map((module, at) => {
    const moving = module.data?.moving;
    const box = { x: x + 20 + at * (SCHEMA_WIDTH + 8), y: y + 36, width: SCHEMA_WIDTH, height: 26 };
    return [
      rect(moving ? "schema.moving" : "schema", box, 6),
      text("schema-name", box.x + SCHEMA_WIDTH / 2, box.y + 17, module.name),
      moving?.to === name && text("mode.arriving", x + width - 20, y + 24, `${moving.step} ${moving.percent}%`),
    ];
  });
  return [roots, rect("store", store, 16), text("caption", x + 20, y + 24, `Database ${name}`), schemas];
}
