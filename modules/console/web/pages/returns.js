import { get, mayChange, path, post } from "../api.js";
import { action, field } from "../dialog.js";
import { html } from "../dom.js";
import { count, money } from "../format.js";
import {
  actions,
  aside,
  badge,
  choice,
  contained,
  empty,
  filters,
  heading,
  link,
  moment,
  pager,
  table,
} from "../widgets.js";

const STATUSES = ["requested", "approved", "received", "refunded", "refused"];

/** @type {Page} */
export async function returns(query) {
  const found = get("/orders/returns", { ...Object.fromEntries(query), limit: 25 }).then((list) => [
    returnsTable(list.items) ?? empty("No returns", "A buyer asks for one, or you start one from a shipped order."),
    pager(list, "returns", query),
  ]);
  return [
    heading("Returns", "Approve a return, and receive its goods to restock and refund them."),
    html(
      "section.card.steady",
      {},
      filters("returns", choice("status", "Any status", STATUSES, query)),
      await contained(found),
    ),
  ];
}

/** @param {Return[]} returns */
export const returnsTable = (returns) =>
  table(
    returns,
    {
      Asked: (it) => link(moment(it.created_at), "order", { id: it.order_id }),
      Items: (it) => [
        it.lines.map((line) => html("div", {}, `${count(line.quantity)} × ${line.sku}`)),
        aside(it.reason),
      ],
      Status: (it) => badge(it.status),
      "#Amount": (it) => money(it.amount),
      "": (it) =>
        mayChange("orders") &&
        actions(
          it.status === "requested" && decide(it, "approve"),
          it.status === "approved" && receive(it),
          ["requested", "approved"].includes(it.status) && decide(it, "refuse"),
        ),
    },
    { key: (it) => it.id },
  );

/** @type {(label: string, line: number, max: number) => Element} */
const unitsField = (label, line, max) =>
  field(label, { name: `line ${line}`, type: "number", min: 0, max, placeholder: 0 }, `Up to ${count(max)}`);

/** @param {Record<string, string>} values */
const unitsIn = (values) =>
  Object.entries(values)
    .filter(([name, units]) => name.startsWith("line ") && Number(units) > 0)
    .map(([name, units]) => ({ line: Number(name.slice(5)), quantity: Number(units) }));

/** @param {Order} order */
export const startReturn = (order) =>
  mayChange("orders") &&
  action("Start a return", {
    title: "Request the return",
    text: "How many of each come back?",
    fields: [
      order.lines.map((line, at) => unitsField(line.title, at, line.quantity)),
      field("Reason", { name: "reason" }, "Optional"),
    ],
    run: (values, key) =>
      post(path`/orders/${order.id}/returns`, { lines: unitsIn(values), reason: values.reason || null }, key).then(
        () => "The return is requested.",
      ),
  });

/** @type {(it: Return, decision: "approve" | "refuse") => Element} */
function decide({ id }, decision) {
  const verb = decision === "approve" ? "Approve" : "Refuse";
  return action(verb, {
    title: `${verb} the return`,
    danger: decision === "refuse",
    fields: field("Answer", { name: "answer" }, "Optional. The buyer can read it."),
    run: ({ answer }) =>
      post(path`/orders/returns/${id}/${decision}`, { answer: answer || null }).then(
        () => `The return is ${decision}d.`,
      ),
  });
}

/** @param {Return} it */
const receive = ({ id, lines, amount }) =>
  action("Receive", {
    title: "Receive and refund",
    text: `${money(amount)} goes back to the buyer. Units that you write off are refunded, but not restocked.`,
    fields: [
      lines.map((it) => unitsField(`Write off ${it.sku}`, it.line, it.quantity)),
      field("Also refund the shipping charge", { name: "shipping", type: "checkbox" }),
    ],
    run: (values) =>
      post(path`/orders/returns/${id}/receive`, {
        write_off: unitsIn(values),
        refund_shipping: "shipping" in values,
      }).then(() => "The goods are being restocked and refunded."),
  });
