// What pages are built from.

import { search } from "./api.js";
import { html } from "./dom.js";
import { time, words } from "./format.js";

/** @type {Record<Exclude<Tone, "plain">, string[]>} */
const TONES = {
  good: ["confirmed", "shipped", "delivered", "captured", "succeeded", "done", "closed", "active", "following"],
  busy: ["pending", "authorized", "running", "queued", "receiving", "approved", "received", "rebuilding", "remote"],
  warn: ["requires_action", "cancelling", "requested", "half_open", "shadow", "canary", "parked"],
  bad: ["rejected", "declined", "failed", "open", "stopped", "held_up", "disabled", "unreachable"],
};

/** @type {(state: string, text?: string) => Element} */
export function badge(state, text = words(state)) {
  const tone = Object.entries(TONES).find(([, states]) => states.includes(state))?.[0] ?? "plain";
  return html(`span.badge.${tone}`, {}, text);
}

/** @type {(page: string, query?: Record<string, string | null>) => string} */
export const address = (page, query = {}) => `#/${page}${search(query)}`;

/** @type {(text: Child, page: string, query?: Record<string, string | null>) => Element} */
export const link = (text, page, query) => html("a", { href: address(page, query) }, text);

/** @type {(text: string, onclick: () => unknown, look?: "plain" | "primary" | "danger") => Element} */
export const button = (text, onclick, look = "plain") =>
  html(`button.button.${look}`, { type: "button", "data-key": text, onclick }, text);

/** @type {(...buttons: Child[]) => Element} */
export const actions = (...buttons) => html("div.actions", {}, buttons);

/** @type {(title: Child, subtitle: Child, ...buttons: Child[]) => Element} */
export const heading = (title, subtitle, ...buttons) =>
  html("header.heading", {}, html("div", {}, html("h1", {}, title), html("p", {}, subtitle)), actions(buttons));

/** @type {(title: string, content: Child, ...buttons: Child[]) => Element} */
export const card = (title, content, ...buttons) =>
  html("section.card", { "data-key": title }, html("header", {}, html("h2", {}, title), actions(buttons)), content);

/** @type {(tone: Tone, title: string, ...detail: Child[]) => Element} */
export const notice = (tone, title, ...detail) =>
  html(`div.notice.${tone}`, { "data-key": title }, html("strong", {}, title), html("div", {}, detail));

/** @type {(error: Error & {status?: number}) => Element} */
export const failure = (error) =>
  error.status === 403
    ? notice("plain", "Not for this key", error.message)
    : notice("bad", "Could not load this", error.message);

/** One part of a page fails by itself, so a module that is down hides no other. @type {(part: Promise<Child>) => Promise<Child>} */
export const contained = (part) => part.catch((error) => (error.status === 0 ? Promise.reject(error) : failure(error)));

/** @type {(title: string, hint?: Child) => Element} */
export const empty = (title, hint) =>
  html("div.empty", { "data-key": "empty" }, html("strong", {}, title), html("p", {}, hint));

/** @type {(text: Child) => Element} */
export const aside = (text) => html("small", {}, text);

/** @type {(at: string) => Element} */
export const moment = (at) => html("time", { datetime: at, title: at }, time(at));

/** Shows what stands between backticks as code. @type {(text: string) => Child} */
export const prose = (text) => text.split("`").map((part, at) => (at % 2 ? html("code", {}, part) : part));

/** @type {(pairs: Record<string, Child>) => Element} */
export const facts = (pairs) =>
  html(
    "dl.facts",
    {},
    Object.entries(pairs).map(([name, value]) => value != null && [html("dt", {}, name), html("dd", {}, value)]),
  );

/**
 * A column whose title begins with `#` holds numbers.
 * @template T
 * @param {T[]} rows
 * @param {Record<string, (row: T) => Child>} columns
 * @param {{key?: (row: T) => string | number, none?: Child}} options
 */
export function table(rows, columns, { key, none } = {}) {
  if (!rows.length) return none;
  /** @type {(tag: string, title: string, content: Child) => Element} */
  const cell = (tag, title, content) =>
    html(
      title.startsWith("#") ? `${tag}.number` : tag,
      { "data-label": title.replace("#", "") },
      html("div", {}, content),
    );
  const head = Object.keys(columns).map((title) => cell("th", title, title.replace("#", "")));
  const body = rows.map((row) =>
    html(
      "tr",
      { "data-key": key?.(row) },
      Object.entries(columns).map(([title, content]) => cell("td", title, content(row))),
    ),
  );
  return html("div.scrolls", {}, html("table", {}, html("thead", {}, html("tr", {}, head)), html("tbody", {}, body)));
}

/** @type {(list: List<unknown>, page: string, query: URLSearchParams) => Child} */
export function pager({ next_cursor }, page, query) {
  /** @type {(text: string, cursor: string | null) => Element} */
  const turn = (text, cursor) =>
    html("a.button", { href: address(page, { ...Object.fromEntries(query), cursor }) }, text);
  const turns = [query.has("cursor") && turn("First page", null), next_cursor && turn("Next page", next_cursor)];
  return turns.some(Boolean) && html("footer.actions", {}, turns);
}

/** @type {(name: string, label: string, choices: string[], query: URLSearchParams) => Element} */
export const choice = (name, label, choices, query) =>
  html(
    "select",
    { name, "aria-label": label },
    html("option", { value: "" }, label),
    choices.map((value) => html("option", { value, selected: value === query.get(name) }, words(value))),
  );

/** @type {(form: EventTarget | null) => Record<string, string>} */
export const valuesOf = (form) =>
  Object.fromEntries(
    [...new FormData(/** @type {HTMLFormElement} */ (form))].map(([name, value]) => [name, String(value)]),
  );

/** Puts its fields in the address, so that a search can be shared and gone back to. @type {(page: string, ...fields: Child[]) => Element} */
export function filters(page, ...fields) {
  /** @param {Event} event */
  const onsubmit = (event) => {
    event.preventDefault();
    location.hash = address(page, valuesOf(event.target));
  };
  return html("form.filters", { role: "search", onsubmit }, fields, html("button.button", {}, "Search"));
}
