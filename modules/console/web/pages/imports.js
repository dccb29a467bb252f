import { get, mayChange, path, post, search, send } from "../api.js";
import { action, field } from "../dialog.js";
import { html } from "../dom.js";
import { count } from "../format.js";
import { actions, aside, badge, card, contained, empty, heading, link, moment, pager, table } from "../widgets.js";

/** @type {Page} */
export async function imports(query) {
  const id = query.get("report");
  return [
    heading(
      "Imports",
      "Products, prices and stock from a CSV, XLSX or JSON Lines file.",
      mayChange("integrations") && upload(),
    ),
    id
      ? card("Report", await contained(report(id, query)), link("All imports", "imports"))
      : html("section.card", {}, await contained(list(query))),
  ];
}

/** @param {URLSearchParams} query */
async function list(query) {
  /** @type {List<Import>} */
  const found = await get("/integrations/imports", { cursor: query.get("cursor"), limit: 20 });
  const rows = table(
    found.items,
    {
      Started: (it) => [moment(it.created_at), aside(it.actor)],
      Status: (it) => [badge(it.status), it.options.dry_run && aside("Dry run"), aside(it.error)],
      Progress: ({ done_rows, total_rows }) =>
        total_rows !== null && [
          html("progress", { value: done_rows, max: total_rows }),
          aside(`${count(done_rows)} of ${count(total_rows)} rows`),
        ],
      "#Created": (it) => count(it.counts.created),
      "#Changed": (it) => count(it.counts.changed),
      "#Unchanged": (it) => count(it.counts.unchanged),
      "#Skipped": (it) => count(it.counts.skipped),
      "": (it) =>
        actions(
          it.counts.notes > 0 && link("Report", "imports", { report: it.id }),
          ["queued", "running"].includes(it.status) && mayChange("integrations") && stop(it),
        ),
    },
    { key: (it) => it.id, none: empty("No imports yet", "Upload a file. A dry run shows what it would change.") },
  );
  return [rows, pager(found, "imports", query)];
}

/** @type {(id: string, query: URLSearchParams) => Promise<Child>} */
async function report(id, query) {
  /** @type {List<ImportNote>} */
  const notes = await get(path`/integrations/imports/${id}/report`, { cursor: query.get("cursor"), limit: 100 });
  const rows = table(
    notes.items,
    {
      "#Line": (it) => count(it.line),
      Outcome: (it) => badge(it.kind),
      SKU: (it) => it.sku,
      Reason: (it) => it.reason,
    },
    { none: empty("Every row was imported as it was written") },
  );
  return [rows, pager(notes, "imports", query)];
}

const DECIMAL_MARKS = { "": "As the file shows", point: "Point: 1,234.50", comma: "Comma: 1.234,50" };

const decimalMark = () =>
  html(
    "label",
    {},
    html("span", {}, "Decimal mark"),
    html(
      "select",
      { name: "decimal_mark" },
      Object.entries(DECIMAL_MARKS).map(([value, label]) => html("option", { value }, label)),
    ),
    aside("For numbers such as 1,234"),
  );

const upload = () =>
  action("Upload a file", {
    title: "Start the import",
    fields: [
      field("File", { name: "file", type: "file", required: true }),
      field(
        "Currency",
        { name: "currency", placeholder: "GBP", maxlength: 3 },
        "For the prices that do not name their own",
      ),
      decimalMark(),
      field("Sheet", { name: "sheet", maxlength: 255 }, "In a workbook with several tables of products"),
      field("Dry run: report, and change nothing", { name: "dry_run", type: "checkbox" }),
    ],
    run: async (values, _, form) => {
      const options = search({
        currency: values.currency.toUpperCase(),
        decimal_mark: values.decimal_mark,
        sheet: values.sheet,
        dry_run: String("dry_run" in values),
      });
      await send("POST", `/integrations/imports${options}`, {
        body: /** @type {File} */ (new FormData(form).get("file")),
      });
      return "The import is queued.";
    },
  });

/** @param {Import} it */
const stop = ({ id }) =>
  action("Stop", {
    title: "Stop the import",
    text: "What it has applied stays.",
    danger: true,
    run: () => post(path`/integrations/imports/${id}/cancel`).then(() => "The import is stopped."),
  });
