import { find, get, mayChange, path } from "../api.js";
import { html } from "../dom.js";
import { count, money } from "../format.js";
import { aside, badge, contained, empty, filters, heading, link, pager, prose, table } from "../widgets.js";
import { addProduct } from "./product.js";

/** @type {Page} */
export async function products(query) {
  const label = "A whole SKU, or words from a product on sale";
  const box = html("input", {
    name: "q",
    type: "search",
    value: query.get("q"),
    placeholder: label,
    "aria-label": label,
  });
  return [
    heading(
      "Products and stock",
      "The catalog, with what the warehouse has of each product.",
      mayChange("catalog") && addProduct(),
    ),
    html("section.card", {}, filters("products", box), await contained(list(query))),
  ];
}

/** The catalog knows every SKU, and the storefront the words of what is on sale. @type {(q: string, cursor: string | null) => Promise<List<Product>>} */
async function lookUp(q, cursor) {
  if (!q) return get("/catalog/products", { cursor, limit: 20 });
  const exact = await find(path`/catalog/products/${q}`);
  return exact ? { items: [exact], next_cursor: null } : get("/storefront/products", { q, cursor, limit: 20 });
}

/** @param {URLSearchParams} query */
async function list(query) {
  const found = await lookUp(query.get("q") ?? "", query.get("cursor"));
  /** @type {(Product & {stock: Stock | null | undefined})[]} */
  const rows = await Promise.all(
    found.items.map(async (product) => ({
      ...product,
      stock: await find(path`/warehouse/stock/${product.sku}`).catch(() => undefined),
    })),
  );
  const none = query.size
    ? empty("No product matches", "One that is inactive or out of stock is found by its SKU alone.")
    : empty("The catalog is empty", [link("Import a file", "imports"), prose(", or run `banyan demo`.")]);
  return [
    table(
      rows,
      {
        Product: (it) => [link(it.title, "product", { sku: it.sku }), aside(it.sku)],
        Category: (it) => it.category,
        Status: (it) => badge(it.active === false ? "inactive" : "active"),
        "#Price": (it) => it.prices.map(money).join(" · "),
        "#Reserved": (it) => count(it.stock?.reserved),
        "#Available": ({ stock }) => (stock === undefined ? aside("not known") : count(stock?.available)),
      },
      { key: (it) => it.sku, none },
    ),
    pager(found, "products", query),
  ];
}
