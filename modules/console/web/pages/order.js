// One order, as orders, payments and the warehouse each know it.

import { find, get, mayChange, path, post } from "../api.js";
import { action, field } from "../dialog.js";
import { html } from "../dom.js";
import { count, duration, money, parseMoney, words } from "../format.js";
import { aside, badge, card, contained, empty, facts, heading, link, moment, table } from "../widgets.js";
import { retry } from "./orders.js";
import { returnsTable, startReturn } from "./returns.js";

/** Where each step was done, if not in orders. @type {Record<string, string>} */
const MODULES = {
  stock: "warehouse",
  confirmed: "warehouse",
  shipped: "warehouse",
  delivered: "warehouse",
  payment: "payments",
};
const FAILURES = ["step_failed", "timed_out", "stuck", "payment_declined", "rejected"];
const COMPENSATIONS = ["stock_released", "payment_returned"];

/** @type {Page} */
export async function order(query) {
  const id = query.get("id") ?? "";
  /** @type {[Order, List<Happening>, List<Refund> | null, ...Child[]]} */
  const [order, history, refunds, payment, shipment, returns] = await Promise.all([
    get(path`/orders/${id}`),
    get(path`/orders/${id}/history`),
    find(path`/payments/${id}/refunds`).catch(() => null),
    contained(paymentOf(id)),
    contained(shipmentOf(id)),
    contained(get(path`/orders/${id}/returns`).then((list) => returnsTable(list.items))),
  ]);
  const isFailing = ["step_failed", "stuck"].includes(history.items.at(-1)?.what ?? "");
  const hasLeft = ["shipped", "delivered"].includes(order.status);
  const address = ["name", "line1", "line2", "city", "region", "postal_code", "country"].map(
    (part) => order.shipping_address[part],
  );
  const customer = facts({
    Customer: link(order.customer_id, "orders", { customer_id: order.customer_id }),
    "E-mail": order.email,
    Address: address.map((line) => line && html("div", {}, line)),
  });
  return [
    heading(
      [`Order ${order.number}`, badge(order.status), order.reason && badge("reason", words(order.reason))],
      [moment(order.created_at), " · ", html("code", {}, order.id)],
      isFailing && retry(path`/orders/${id}`),
      hasLeft && history.items.at(-1)?.what === "stuck" && settle(order),
      hasLeft && startReturn(order),
      ["pending", "requires_action", "confirmed"].includes(order.status) && cancel(order),
    ),
    html(
      "div.columns",
      {},
      html(
        "div",
        {},
        card("Items", items(order)),
        returns && card("Returns", returns),
        card("Timeline", timeline(history.items, refunds?.items ?? [])),
      ),
      html("div", {}, card("Payment", payment), card("Shipment", shipment), card("Buyer", customer)),
    ),
  ];
}

/** @param {Order} order */
function items(order) {
  const unlessZero = (/** @type {Money} */ part) => (part.amount ? money(part) : null);
  return [
    table(order.lines, {
      Product: (it) => [link(it.title, "product", { sku: it.sku }), aside(it.sku)],
      "#Quantity": (it) => count(it.quantity),
      "#Unit price": (it) => money(it.unit_price),
    }),
    html(
      "div.totals",
      {},
      facts({
        Subtotal: money(order.subtotal),
        Discount: unlessZero(order.discount),
        Shipping: unlessZero(order.shipping),
        [order.tax_included ? "Tax included" : "Tax"]: unlessZero(order.tax),
        Total: html("strong", {}, money(order.total)),
      }),
    ),
  ];
}

/** The order's history knows nothing of refunds that staff give. @type {(history: Happening[], refunds: Refund[]) => Element} */
function timeline(history, refunds) {
  /** @type {Happening[]} */
  const given = refunds.map((it) => ({
    at: it.created_at,
    what: "payment_refund",
    by: it.by ?? undefined,
    detail: `${money(it.amount)}, ${it.status}`,
  }));
  const entries = [...history, ...given].sort((a, b) => Date.parse(a.at) - Date.parse(b.at));
  return html(
    "ol.timeline",
    {},
    entries.map(({ at, what, by, detail }) => {
      const tone = FAILURES.includes(what) ? "bad" : COMPENSATIONS.includes(what) ? "warn" : "good";
      const since = Date.parse(at) - Date.parse(entries[0].at);
      const remarks = [
        MODULES[what.split("_")[0]] ?? "orders",
        tone === "warn" && "compensation",
        by && `by ${by}`,
        detail,
      ];
      return html(
        `li.${tone}`,
        {},
        html("div", {}, html("strong", {}, words(what)), aside(remarks.filter(Boolean).join(" · "))),
        since > 0 && since < 60_000 ? html("time", { title: at }, `+${duration(since)}`) : moment(at),
      );
    }),
  );
}

/** @param {Order} order */
const settle = (order) =>
  mayChange("orders") &&
  action("Settle", {
    title: "Settle the payment by hand",
    text: `Banyan stops trying to capture the money for ${order.number}. Collect it another way, or give it up.`,
    danger: true,
    run: () => post(path`/orders/${order.id}/settle`).then(() => "The order is settled."),
  });

/** @param {Order} order */
const cancel = (order) =>
  mayChange("orders") &&
  action("Cancel order", {
    title: "Cancel the order",
    text: `The stock of ${order.number} is freed and its money returned. This cannot be undone.`,
    danger: true,
    run: () => post(path`/orders/${order.id}/cancel`).then(() => "The order is being cancelled."),
  });

/** @param {string} id */
async function paymentOf(id) {
  /** @type {Payment | null} */
  const payment = await find(path`/payments/${id}`);
  if (!payment) return empty("No payment");
  const { status, captured, refunded } = payment;
  const refund = action("Refund", {
    title: "Give a refund",
    text: `The order and its stock stay as they are. ${money({ ...captured, amount: captured.amount - refunded.amount })} has not been refunded.`,
    fields: field(`Amount in ${captured.currency}`, { name: "amount", inputmode: "decimal", required: true }),
    run: async ({ amount }, key) => {
      /** @type {Refund} */
      const made = await post(path`/payments/${id}/refunds`, { amount: parseMoney(amount, captured.currency) }, key);
      if (made.status === "failed") throw new Error("The gateway has refused this refund.");
      return `The refund of ${money(made.amount)} ${made.status === "pending" ? "is pending" : "is made"}.`;
    },
  });
  return [
    facts({ Status: badge(status), Captured: money(captured), Refunded: money(refunded) }),
    status === "captured" && mayChange("payments") && html("footer.actions", {}, refund),
  ];
}

/** @param {string} id */
async function shipmentOf(id) {
  const at = path`/warehouse/shipments/${id}`;
  /** @type {Shipment | null} */
  const shipment = await find(at);
  if (!shipment) return empty("No shipment");
  const next = {
    pending: action("Ship", {
      title: "Mark as shipped",
      text: "Its items leave the stock, and the order can no longer be cancelled.",
      fields: field("Tracking number", { name: "tracking" }, "Optional"),
      run: ({ tracking }) => post(`${at}/ship`, { tracking_number: tracking || null }).then(() => "It is shipped."),
    }),
    shipped: action("Deliver", {
      title: "Mark as delivered",
      run: () => post(`${at}/deliver`).then(() => "It is delivered."),
    }),
  }[shipment.status];
  return [
    facts({ Status: badge(shipment.status), Tracking: shipment.tracking_number }),
    next && mayChange("warehouse") && html("footer.actions", {}, next),
  ];
}
