import { get, mayChange, path, post, send } from "../api.js";
import { action } from "../dialog.js";
import { html } from "../dom.js";
import { count } from "../format.js";
import { parked, readStatus } from "../system.js";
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
  moment,
  notice,
  pager,
  prose,
  table,
} from "../widgets.js";

/** @type {Page} */
export async function events(query) {
  const { modules } = await readStatus();
  const [sent, ...waiting] = await Promise.all([
    contained(deliveries(query)),
    ...modules.filter(parked).map((it) => contained(parkedIn(it))),
  ]);
  return [
    heading("Events", "Who follows whom, what could not be handled, and what was sent outside."),
    modules.map(
      ({ name, process, problem, neighbours }) =>
        !process &&
        neighbours.follows.length > 0 &&
        notice("bad", `The subscriptions of ${name} are not known`, problem),
    ),
    card("Subscriptions", subscriptions(modules.flatMap((module) => module.subscriptions))),
    card(
      "Parked events",
      waiting.length
        ? waiting
        : empty("Nothing is parked", "An event that cannot be handled waits here, with its error."),
    ),
    card("Webhook and e-mail deliveries", sent),
  ];
}

/** @param {Subscription[]} all */
const subscriptions = (all) =>
  table(
    all,
    {
      Subscription: (it) => html("code", {}, it.name),
      Follows: (it) => it.source,
      State: (it) => [
        badge(it.problem ? "held_up" : it.rebuilding ? "rebuilding" : it.parked ? "parked" : "following"),
        aside(it.problem),
      ],
      "#Position": (it) => count(it.position),
      "#Lag": (it) => count(it.lag),
      "#Parked": (it) => count(it.parked),
    },
    { none: empty("No subscriptions") },
  );

/** @param {Module} module */
async function parkedIn(module) {
  const at = path`/${module.name}/events/parked`;
  /** @type {List<ParkedEvent>} */
  const { items, next_cursor } = await get(at, { limit: 20 });
  const rows = table(
    items,
    {
      Event: ({ event }) =>
        html(
          "details",
          {},
          html("summary", {}, event.type, aside(event.subject)),
          html("pre", {}, JSON.stringify(event, null, 2)),
        ),
      Subscription: (it) => [html("code", {}, it.subscription), aside(moment(it.parked_at))],
      Error: (it) => it.error ?? aside("Waits behind an earlier event"),
      "": ({ id, error }) =>
        mayChange(module.name) &&
        actions(
          error !== null &&
            action("Replay", {
              title: "Replay the event",
              text: "The events that wait behind it follow. If it fails again, it is parked again.",
              run: () => post(`${at}/${id}/replay`).then(() => "The event is being replayed."),
            }),
          action("Discard", {
            title: "Discard the event",
            text: "It will never be handled. This cannot be undone.",
            danger: true,
            run: () => send("DELETE", `${at}/${id}`).then(() => "The event is discarded."),
          }),
        ),
    },
    { key: (it) => it.id },
  );
  return html(
    "div",
    { "data-key": module.name },
    rows,
    next_cursor && html("p.remark", {}, `The oldest 20 of ${count(parked(module))} in ${module.name}.`),
  );
}

/** @param {URLSearchParams} query */
async function deliveries(query) {
  /** @type {List<Channel>} */
  const { items: channels } = await get("/integrations/channels");
  const channel = channels.find((it) => it.name === query.get("channel")) ?? channels[0];
  if (!channel)
    return empty("No webhooks are set up", prose("Add one under `[integrations.webhooks]` in `banyan.toml`."));
  const at = path`/integrations/channels/${channel.name}`;
  /** @type {List<Delivery>} */
  const log = await get(`${at}/deliveries`, { status: query.get("status"), cursor: query.get("cursor"), limit: 15 });
  const names = channels.map((it) => html("option", { value: it.name, selected: it === channel }, it.name));
  const rows = table(
    log.items,
    {
      Event: (it) => html("code", {}, it.event_type),
      Status: (it) => badge(it.status),
      "Last attempt": ({ attempts }) => attempts.slice(-1).map((it) => [it.result, aside(moment(it.at))]),
      "Next attempt": (it) => it.next_attempt_at && moment(it.next_attempt_at),
      "#Attempts": (it) => count(it.attempts.length),
      "": (it) =>
        actions(
          resend("Send again", "It is sent now, even if it was delivered.", path`/integrations/deliveries/${it.id}`),
        ),
    },
    { key: (it) => it.id, none: empty("No deliveries") },
  );
  return html(
    "div.steady",
    {},
    filters(
      "events",
      html("select", { name: "channel", "aria-label": "Channel" }, names),
      choice("status", "Any status", ["pending", "delivered", "failed", "skipped"], query),
      resend("Send all undelivered", `All that ${channel.name} has not taken is sent now.`, at),
    ),
    channel.disabled &&
      notice("bad", `${channel.name} is disabled`, "It answered 410. Sending all undelivered enables it again."),
    rows,
    pager(log, "events", query),
  );
}

/** @type {(title: string, text: string, what: string) => Child} */
const resend = (title, text, what) =>
  mayChange("integrations") &&
  action(title, {
    title,
    text,
    run: () => post(`${what}/replay`).then(({ replayed }) => `${count(replayed)} will be sent.`),
  });
