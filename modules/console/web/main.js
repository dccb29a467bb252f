// Signs in, and shows the page that the address names.

import { get, request, session } from "./api.js";
import { field, say, toast } from "./dialog.js";
import { html, show } from "./dom.js";
import { indicator, main, watch } from "./live.js";
import { events } from "./pages/events.js";
import { extraction } from "./pages/extraction.js";
import { imports } from "./pages/imports.js";
import { map } from "./pages/map.js";
import { order } from "./pages/order.js";
import { orders } from "./pages/orders.js";
import { product } from "./pages/product.js";
import { products } from "./pages/products.js";
import { returns } from "./pages/returns.js";
import { actions, address, aside, button, empty, prose, valuesOf } from "./widgets.js";

/** The first page of each section is its front. @type {Record<string, Record<string, Page>>} */
const SECTIONS = {
  Map: { map },
  Extraction: { extraction },
  Orders: { orders, order },
  Returns: { returns },
  Products: { products, product },
  Imports: { imports },
  Events: { events },
};

const nav = html("nav", { "aria-label": "Sections" });
const brand = () => html("div.brand", {}, html("img", { src: "/console/icon.svg", alt: "" }), "Banyan");

function navigate() {
  if (!session.key) return;
  const [, name = "map", query] = location.hash.match(/^#\/([a-z]+)\??(.*)/) ?? [];
  const [section, pages] = Object.entries(SECTIONS).find(([, pages]) => Object.hasOwn(pages, name)) ?? [];
  show(
    nav,
    Object.entries(SECTIONS).map(([title, pages]) =>
      html("a", { href: address(Object.keys(pages)[0]), "aria-current": title === section && "page" }, title),
    ),
  );
  document.title = section ? `${section} · Banyan` : "Banyan";
  watch(async () => (pages ? pages[name](new URLSearchParams(query)) : empty("There is no such page")));
  scrollTo(0, 0);
  /** @type {HTMLElement} */ (main).focus({ preventScroll: true });
}

/** @param {StaffKey} key */
function enter(key) {
  session.key = key;
  const limits = [key.read_only && "read only", key.modules?.join(", ")].filter(Boolean).join(" · ");
  const signOut = button("Sign out", () =>
    request("DELETE", "/console/session").then(leave, () => say("You are still signed in: Banyan does not answer.")),
  );
  const who = html("div.who", {}, html("strong", {}, key.name), aside(limits || "full access"));
  const footer = html("footer", {}, indicator, who, actions(button("Theme", switchTheme), signOut));
  document.body.replaceChildren(html("div.frame", {}, html("aside", {}, brand(), nav, footer), main), toast);
  navigate();
}

function leave() {
  session.key = null;
  watch(null);
  const refusal = html("p.refusal", { role: "alert" });
  /** @param {Event} event */
  const onsubmit = (event) => {
    event.preventDefault();
    const headers = { Authorization: `Bearer ${valuesOf(event.target).key.trim()}` };
    request("POST", "/console/session", { headers }).then(enter, (error) =>
      show(refusal, [401, 403].includes(error.status) ? "That is not a staff key." : error.message),
    );
  };
  const key = field("Staff key", {
    name: "key",
    type: "password",
    required: true,
    pattern: "[ -~]+",
    autocomplete: "current-password",
  });
  const hint = aside(prose("Unless you have set one, the admin key is in `.banyan/admin_key`."));
  const form = html(
    "form.card",
    { onsubmit },
    brand(),
    html("h1", {}, "Sign in to the console"),
    key,
    refusal,
    html("button.button.primary", {}, "Sign in"),
    hint,
  );
  document.body.replaceChildren(html("main.gate", {}, form));
  key.querySelector("input")?.focus();
}

function switchTheme() {
  const theme =
    document.documentElement.dataset.theme ?? (matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light");
  localStorage.theme = document.documentElement.dataset.theme = theme === "dark" ? "light" : "dark";
}

if (localStorage.theme) document.documentElement.dataset.theme = localStorage.theme;
addEventListener("hashchange", navigate);
addEventListener("signedout", () => session.key && leave());
get("/system/key").then(enter, leave);
