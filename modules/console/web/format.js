import { request } from "./api.js";

/** The digits of each currency's minor unit. @type {Record<string, number>} */
const DECIMALS = await request("GET", "/console/currencies.json");

/** As it is typed, such as `12.99`. @param {Money} money */
export function decimal({ amount, currency }) {
  const places = DECIMALS[currency];
  const digits = String(amount).padStart(places + 1, "0");
  return places ? `${digits.slice(0, -places)}.${digits.slice(-places)}` : digits;
}

/** @param {Money} money */
export const money = ({ amount, currency }) =>
  (amount / 10 ** DECIMALS[currency]).toLocaleString(undefined, {
    style: "currency",
    currency,
    minimumFractionDigits: DECIMALS[currency],
  });

/** Works on the digits, so nothing is ever rounded. @type {(text: string, currency: string) => Money} */
export function parseMoney(text, currency) {
  const places = DECIMALS[currency];
  if (places === undefined) throw new Error(`${currency} is not a currency code, such as GBP.`);
  const [, whole, fraction = ""] = text.trim().match(/^(\d+)(?:\.(\d+))?$/) ?? [];
  const amount = Number(whole + fraction.padEnd(places, "0"));
  if (fraction.length <= places && Number.isSafeInteger(amount)) return { amount, currency };
  throw new Error(`“${text}” is not an amount of ${currency}, such as ${decimal({ amount: 1250, currency })}.`);
}

/** @param {number | null | undefined} value */
export const count = (value) => value?.toLocaleString(undefined, { maximumFractionDigits: value < 10 ? 1 : 0 }) ?? "–";

/** @param {number | null | undefined} share */
export const percent = (share) =>
  share?.toLocaleString(undefined, { style: "percent", maximumFractionDigits: 1 }) ?? "–";

/** @param {number | null | undefined} ms */
export const duration = (ms) => (ms == null ? "–" : ms < 1000 ? `${count(ms)} ms` : `${count(ms / 1000)} s`);

/** @param {string} at */
export const time = (at) => new Date(at).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "medium" });

/** `out_of_stock` becomes `Out of stock`. @param {string} name */
export const words = (name) => name.charAt(0).toUpperCase() + name.slice(1).replaceAll("_", " ");
