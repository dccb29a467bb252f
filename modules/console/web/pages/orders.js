import { get, mayChange, path, post } from "../api.js";
import { action } from "../dialog.js";
import { html } from "../dom.js";
import { count, money, words } from "../format.js";
import {
  actions,
  aside,
  badge,
  card,
  choice,
  contained,
  empty,
  filters,
  heading,
  link,
  moment,
  pager,
  prose,
  table,
} from "../widgets.js";

const STATUSES = [
  "pending",
  "requires_action",
  "confirmed",
  "shipped",
  "delivered",
  "cancelling",
  "cancelled",
  "rejected",
];
const FIELDS = { number: "Order number", customer_id: "Customer", email: "E-mail", sku: "SKU" };

/** @type {Page} */
export async function orders(query) {
  const [stuck, found] = await Promise.all([stuckSagas().catch(() => null), contained(list(query))]);
  const inputs = Object.entries(FIELDS).map(([name, label]) =>
    html("input", { name, value: query.get(name), placeholder: label, "aria-label": label }),
  );
  return [
    heading("Orders", "Newest first. An order must match every field that you fill in."),
    stuck,
    html("section.card.steady", {}, filters("orders", inputs, choice("status", "Any status", STATUSES, query)), found),
  ];
}

/** @param {URLSearchParams} query */
async function list(query) {
  /** @type {List<Order>} */
  const found = await get("/orders", { ...Object.fromEntries(query), limit: 25 });
  const none = query.size
    ? empty("No order matches", link("Show all orders", "orders"))
    : empty("No orders yet", prose("`banyan demo --traffic` places some."));
  const rows = table(
    found.items,
    {
      Order: (it) => link(html("code", {}, it.number), "order", { id: it.id }),
      Status: (it) => [badge(it.status), it.reason && aside(words(it.reason))],
      Customer: (it) => it.email ?? it.customer_id,
      Items: ({ lines }) => [
        `${count(lines[0].quantity)} × ${lines[0].title}`,
        lines.length > 1 && aside(`and ${count(lines.length - 1)} more`),
      ],
      Placed: (it) => moment(it.created_at),
      "#Total": (it) => money(it.total),
    },
    { key: (it) => it.id, none },
  );
  return [rows, pager(found, "orders", query)];
}

async function stuckSagas() {
  /** @type {List<StuckSaga>} */
  const { items, next_cursor } = await get("/orders/sagas", { limit: 5 });
  const rows = table(
    items,
    {
      Order: (it) => link(html("code", {}, `…${it.order_id.slice(-12)}`), "order", { id: it.order_id }),
      Step: (it) => words(it.step),
      Error: (it) => it.last_error,
      "#Failures": (it) => count(it.failures),
      "Next try": (it) => (it.due_at ? moment(it.due_at) : badge("stopped", "Waits for you")),
      "": (it) => actions(retry(it.return_id ? path`/orders/returns/${it.return_id}` : path`/orders/${it.order_id}`)),
    },
    { key: (it) => it.return_id ?? it.order_id },
  );
  return rows && card("Failing steps", rows, next_cursor && aside("The newest five"));
}

/** @param {string} saga The path of an order or a return. */
export const retry = (saga) =>
  mayChange("orders") &&
  action("Retry", {
    title: "Retry now",
    text: "The current step is tried again at once, with a new deadline.",
    run: () => post(`${saga}/retry`).then(() => "It is being tried again."),
  });
