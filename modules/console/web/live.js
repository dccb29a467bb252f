// Keeps the open page current, by drawing it again every two seconds while it is in view.

import { html, show } from "./dom.js";
import { failure } from "./widgets.js";

const EVERY_MS = 2000;
const LONGEST_HOLD_MS = 8000;

export const main = html("main", { tabindex: -1 });

/** @type {(() => Promise<Child>) | null} */
let draw = null;
let latest = 0;
let timer = 0;
let drawnAt = 0;
let paused = false;

export const indicator = html(
  "button.live",
  { "data-state": "live", title: "Pause or resume updates", onclick: toggle },
  "Live",
);

/** Null stops it. @param {(() => Promise<Child>) | null} page */
export function watch(page) {
  draw = page;
  main.replaceChildren(html("p.loading", { "data-key": "loading" }, "Loading…"));
  refresh();
}

export async function refresh() {
  clearTimeout(timer);
  const turn = ++latest;
  if (!draw) return;
  const { content, error } = await draw().then(
    (content) => ({ content, error: null }),
    (error) => ({ content: failure(error), error }),
  );
  if (turn !== latest) return;
  // What was last known is worth more than an empty page, so long as it is marked.
  const isStale = error?.status === 0 && main.querySelector("h1") !== null;
  if (!isStale) show(main, content);
  main.classList.toggle("stale", isStale);
  indicate(error?.status === 0 ? "Offline" : paused ? "Paused" : "Live");
  drawnAt = performance.now();
  timer = setTimeout(tick, EVERY_MS);
}

function tick() {
  // A row should not move from under the pointer while someone aims at it.
  const isAiming = performance.now() - drawnAt < LONGEST_HOLD_MS && main.querySelector(".steady tbody:hover");
  if (paused || document.hidden || isAiming) timer = setTimeout(tick, 250);
  else refresh();
}

function toggle() {
  paused = !paused;
  indicate(paused ? "Paused" : "Live");
}

/** @param {string} state */
function indicate(state) {
  indicator.setAttribute("data-state", state.toLowerCase());
  show(indicator, state);
}
