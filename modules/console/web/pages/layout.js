// Where things stand on the map. Processes are side by side, and a module is above those it depends on.

export const TILE = { width: 220, height: 104 };
export const GAP = { x: 76, y: 76 };
const PADDING = 20;
const CAPTION = 32;

/** @typedef {{x: number, y: number, width: number, height: number}} Box */
/** @typedef {{module: Module, isCandidate: boolean, process: Process | null, row: number, x: number, y: number}} Tile */
/** @typedef {Box & {tiles: Tile[], isHere: boolean}} Group */
/** @typedef {{from: Tile, to: Tile, kind: "calls" | "follows", path: string}} Edge */

/** @type {(modules: Module[], module: Module) => Module[]} */
const below = (modules, { name, neighbours }) =>
  modules.filter((it) => it.name !== name && [...neighbours.calls, ...neighbours.follows].includes(it.name));

/** @type {(modules: Module[], module: Module) => number} */
const depth = (modules, module) => Math.max(0, ...below(modules, module).map((it) => 1 + depth(modules, it)));

/** Over the middle of what it depends on, or, if it is leaving, nearest to its candidate. @type {(modules: Module[], module: Module) => number} */
function rank(modules, module) {
  const ranks = below(modules, module).map((it) => modules.indexOf(it));
  const middle = ranks.length ? ranks.reduce((sum, each) => sum + each) / ranks.length : modules.indexOf(module);
  return middle + (module.mode === "local" ? 0 : modules.length);
}

/** @type {(status: SystemStatus) => Group[]} */
export function arrange({ modules, process }) {
  const top = Math.max(...modules.map((module) => depth(modules, module)));
  /** @type {Map<string | null, Tile[]>} */
  const byProcess = new Map([[process.id, []]]);
  for (const module of modules.toSorted((a, b) => rank(modules, a) - rank(modules, b))) {
    const isAway = module.mode === "remote" && !module.routes.length;
    for (const isCandidate of module.url && !isAway ? [false, true] : [false]) {
      const host = isCandidate ? (module.candidate?.process ?? null) : module.process;
      const key = isCandidate || isAway ? (host?.id ?? module.url) : process.id;
      const tile = { module, isCandidate, process: host, row: top - depth(modules, module), x: 0, y: 0 };
      byProcess.set(key, [...(byProcess.get(key) ?? []), tile]);
    }
  }
  let x = 1;
  return [...byProcess]
    .filter(([, tiles]) => tiles.length)
    .map(([key, tiles]) => {
      const box = place(tiles, x);
      x += box.width + 44;
      return { ...box, tiles, isHere: key === process.id };
    });
}

/** Spreads each row out, which leaves the middle free for the lines that pass it. @type {(tiles: Tile[], x: number) => Box} */
function place(tiles, x) {
  const rowOf = (/** @type {Tile} */ tile) => tiles.filter((other) => other.row === tile.row);
  const span = (Math.max(...tiles.map((tile) => rowOf(tile).length)) - 1) * (TILE.width + GAP.x);
  for (const tile of tiles) {
    const row = rowOf(tile);
    tile.x = x + PADDING + span * (row.length > 1 ? row.indexOf(tile) / (row.length - 1) : 0.5);
    tile.y = 1 + PADDING + tile.row * (TILE.height + GAP.y);
  }
  const y = Math.min(...tiles.map((tile) => tile.y)) - PADDING;
  const bottom = Math.max(...tiles.map((tile) => tile.y)) + TILE.height + PADDING + CAPTION;
  return { x, y, width: span + TILE.width + 2 * PADDING, height: bottom - y };
}

/** Calls point down at whom they ask, and events up at who follows them. @type {(tiles: Tile[]) => Edge[]} */
export function connect(tiles) {
  const owners = tiles.filter((tile) => !tile.isCandidate);
  const edges = owners.flatMap((from) =>
    /** @type {const} */ (["calls", "follows"]).flatMap((kind) =>
      owners
        .filter((to) => to !== from && from.module.neighbours[kind].includes(to.module.name))
        .map((to) => ({ from, to, kind })),
    ),
  );
  /** @typedef {(typeof edges)[number]} Link */
  const slope = (/** @type {Link} */ { from, to }) => (to.x - from.x) / (to.row - from.row) ** 3;
  /** Lines leave a tile in the order of where they go. @type {(edge: Link, end: "from" | "to", sign: number) => number} */
  const port = (edge, end, sign) => {
    const all = edges.filter((other) => other[end] === edge[end]).sort((a, b) => sign * (slope(a) - slope(b)));
    return edge[end].x + TILE.width / 2 + (all.indexOf(edge) - (all.length - 1) / 2) * (end === "from" ? 11 : 18);
  };
  return edges.map((edge) => {
    const [start, end, bend] = [port(edge, "from", 1), port(edge, "to", -1), edge.to.y - GAP.y];
    const curve = `V${bend + 6} C${start},${bend + GAP.y * 0.7} ${end},${bend + GAP.y * 0.2} ${end},${edge.to.y - 8} v7`;
    return { ...edge, path: `M${start},${edge.from.y + TILE.height + 1} ${curve}` };
  });
}
