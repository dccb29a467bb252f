import { find, get, mayChange, path, post, send } from "../api.js";
import { action, field } from "../dialog.js";
import { html } from "../dom.js";
import { count, decimal, money, parseMoney, words } from "../format.js";
import { address, badge, card, contained, empty, facts, heading, link, moment, table } from "../widgets.js";

/** @type {Page} */
export async function product(query) {
  const sku = query.get("sku") ?? "";
  /** @type {[Product, Child, Child]} */
  const [product, stock, history] = await Promise.all([
    get(path`/catalog/products/${sku}`),
    contained(stockOf(sku)),
    contained(adjustmentsOf(sku)),
  ]);
  const { title, prices, brand, category, description, active } = product;
  const details = facts({
    Price: prices.map(money).join(" · ") || "None",
    Brand: brand,
    Category: category,
    Description: description,
  });
  return [
    heading(
      [title, badge(active ? "active" : "inactive")],
      [html("code", {}, sku), " · ", link("Its orders", "orders", { sku })],
    ),
    html(
      "div.columns",
      {},
      html(
        "div",
        {},
        card("Product", details, mayChange("catalog") && edit(product)),
        card("Latest adjustments", history),
      ),
      html("div", {}, card("Stock", stock, mayChange("warehouse") && adjust(sku))),
    ),
  ];
}

/** @param {string} sku */
async function stockOf(sku) {
  /** @type {Stock | null} */
  const stock = await find(path`/warehouse/stock/${sku}`);
  if (!stock) return empty("No stock record", "It cannot be ordered until it has one.");
  const { on_hand, reserved, available, policy } = stock;
  return facts({
    "On hand": count(on_hand),
    Reserved: count(reserved),
    Available: html("strong", {}, count(available)),
    Policy: words(policy),
  });
}

/** @param {string} sku */
async function adjustmentsOf(sku) {
  /** @type {List<Adjustment>} */
  const { items } = await get(path`/warehouse/stock/${sku}/adjustments`, { limit: 20 });
  return table(
    items,
    {
      When: (it) => moment(it.created_at),
      By: (it) => it.actor,
      Reason: (it) => it.reason,
      "#Change": (it) => it.delta.toLocaleString(undefined, { signDisplay: "exceptZero" }),
      "#On hand": (it) => count(it.on_hand),
    },
    { none: empty("None yet") },
  );
}

/** @param {string} sku */
const adjust = (sku) =>
  action("Adjust", {
    title: "Adjust the stock",
    fields: [
      field(
        "Change",
        { name: "delta", type: "number", required: true },
        "Such as 24 for a delivery, or -1 for a breakage",
      ),
      field("Reason", { name: "reason" }, "Optional"),
    ],
    run: ({ delta, reason }, key) =>
      post(path`/warehouse/stock/${sku}/adjustments`, { delta: Number(delta), reason: reason || null }, key).then(
        (stock) => `${count(stock.on_hand)} are on hand.`,
      ),
  });

/** @param {Partial<Product>} product */
const fieldsOf = ({ title, prices = [], brand, category, description, active = true }) => [
  field("Title", { name: "title", value: title, required: true }),
  field(
    "Prices",
    { name: "prices", value: prices.map((it) => `${decimal(it)} ${it.currency}`).join("; ") },
    "Such as 12.50 GBP; 14.90 EUR",
  ),
  field("Brand", { name: "brand", value: brand }),
  field("Category", { name: "category", value: category }),
  field("Description", { name: "description", value: description, rows: 3 }),
  field("Active: buyers can see and order it", { name: "active", type: "checkbox", checked: active }),
];

/** @param {Record<string, string>} values */
function draftOf(values) {
  const prices = values.prices
    .split(";")
    .filter((it) => it.trim())
    .map((price) => {
      const [, amount, currency] = price.trim().match(/^(\S+)\s+(\S+)$/) ?? [];
      if (!currency) throw new Error("Write each price as an amount and a currency, such as 12.50 GBP.");
      return parseMoney(amount, currency.toUpperCase());
    });
  const { title, brand, category, description } = values;
  return {
    title,
    prices,
    brand: brand || null,
    category: category || null,
    description: description || null,
    active: "active" in values,
  };
}

/** What the form does not show is sent back as it was, and a change by someone else is refused. @param {Product} product */
function edit(product) {
  const { sku, version, ...rest } = product;
  return action("Edit", {
    title: "Save the product",
    fields: fieldsOf(product),
    run: (values) =>
      send("PUT", path`/catalog/products/${sku}`, {
        body: { ...rest, ...draftOf(values) },
        headers: { "If-Match": `"${version}"` },
      }).then(() => "The product is saved."),
  });
}

export const addProduct = () =>
  action("Add a product", {
    title: "Add the product",
    fields: [field("SKU", { name: "sku", required: true }), fieldsOf({})],
    run: async (values) => {
      const at = path`/catalog/products/${values.sku}`;
      if (await find(at)) throw new Error("There is a product with this SKU already.");
      await send("PUT", at, { body: draftOf(values) });
      location.hash = address("product", { sku: values.sku });
      return "The product is added.";
    },
  });
