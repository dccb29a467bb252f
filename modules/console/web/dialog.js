// Every change is confirmed in a dialog, which stays open with the reason if it is refused.

import { html, show } from "./dom.js";
import { refresh } from "./live.js";
import { actions, aside, button, valuesOf } from "./widgets.js";

export const toast = html("div.toast", { role: "status" });

/** @param {string} news */
export const say = (news) => toast.replaceChildren(html("p", {}, news));

/** @type {(label: string, attributes: Attributes, hint?: string) => Element} */
export function field(label, attributes, hint) {
  const { value, rows } = attributes;
  const input = rows
    ? html("textarea", { ...attributes, value: null }, String(value ?? ""))
    : html("input", { autocomplete: "off", ...attributes });
  return html(
    attributes.type === "checkbox" ? "label.check" : "label",
    {},
    html("span", {}, label),
    input,
    hint && aside(hint),
  );
}

/**
 * @typedef {object} Question
 * @property {string} title Also names the button that confirms.
 * @property {string} [text]
 * @property {Child} [fields]
 * @property {boolean} [danger]
 * @property {(values: Record<string, string>, key: string, form: HTMLFormElement) => Promise<string>} run
 *   Gives what to say afterwards. `key` is the same for each try, so that a change is made once.
 */

/** @param {Question} question */
export function ask({ title, text, fields, danger, run }) {
  const key = crypto.getRandomValues(new Uint32Array(4)).join("-");
  const refusal = html("p.refusal", { role: "alert" });
  const confirm = html(`button.button.${danger ? "danger" : "primary"}`, { type: "submit" }, title);
  const dialog = /** @type {HTMLDialogElement} */ (
    html("dialog", { "aria-label": title, onclose: () => dialog.remove() })
  );
  /** @param {Event} event */
  const onsubmit = async (event) => {
    event.preventDefault();
    confirm.toggleAttribute("disabled", true);
    try {
      const outcome = await run(valuesOf(event.target), key, /** @type {HTMLFormElement} */ (event.target));
      say(outcome);
      dialog.close();
    } catch (error) {
      show(refusal, /** @type {Error} */ (error).message);
    }
    confirm.removeAttribute("disabled");
    refresh();
  };
  const buttons = actions(
    button("Close", () => dialog.close()),
    confirm,
  );
  dialog.append(
    html("form", { onsubmit }, html("h2", {}, title), text && html("p", {}, text), fields, refusal, buttons),
  );
  document.body.append(dialog);
  dialog.showModal();
}

/** A button that asks. @type {(label: string, question: Question) => Element} */
export const action = (label, question) => button(label, () => ask(question), question.danger ? "danger" : "plain");
