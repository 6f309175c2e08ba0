// The desk's lists: one's own tickets, the queues, their tickets and the people.

import { $, $$, duration, fill, h, pageData } from "./dom.js";
import { whenChanged } from "./live.js";
import { call, path } from "./net.js";
import { action, badge, empty } from "./ui.js";

const STATES = { waiting: "Waiting", held: "Held", closed: "Closed" };
const CAUSES = { approval: ["Approval", "warn"], failed: ["Bot failed", "bad"], takeover: ["Taken over", ""] };
const STATUS_TONES = { available: "good", away: "warn" };

let skew = 0;
const span = (seconds) => (seconds < 10 ? `${Math.max(Math.floor(seconds), 0)} s` : duration(seconds));
const clockText = ({ since, until }) => span(since ? Date.now() / 1000 + skew - since : until - Date.now() / 1000 - skew);
/** The time `since` or `until` an instant, by the server's clock. It keeps ticking. */
const clock = (instant) => h("span.clock", { "data-since": instant.since, "data-until": instant.until }, clockText(instant));

setInterval(() => {
  for (const element of $$(".clock")) {
    const text = clockText(element.dataset);
    if (element.textContent !== text) element.textContent = text;
  }
}, 1000);

/** What makes a ticket stand out. */
export function flags(ticket) {
  const { state, cause, priority, overdue, due, stranded, unanswered, ending } = ticket;
  if (state === "closed") return [badge(ending.replace("_", " "))];
  return [
    overdue > 0 && state === "waiting" && badge("SLA missed", "bad"),
    due && !overdue && state === "waiting" && badge(["Due in ", clock({ until: due })], "info"),
    unanswered && state === "held" && badge("Customer waits", "warn"),
    cause in CAUSES && badge(...CAUSES[cause]),
    stranded && badge("Orphaned", "bad"),
    priority !== 0 && badge(`Priority ${priority}`),
    ticket.skills.map((skill) => badge(skill)),
  ];
}

export class Board {
  queue = "";
  queues = [];
  people = [];
  #state = "waiting";
  #pages = [""];
  #selected = null;

  constructor({ open }) {
    this.open = open;
    const part = (selector, draw) => whenChanged($(selector), (value) => fill($(selector), draw(value)));
    this.parts = {
      mine: part("#mine", (mine) => mine.length > 0 && h(".menu", h("h2", "Yours"), mine.map((ticket) => this.#row(ticket)))),
      queues: part("#queues", ([queues]) => [h("h2", "Queues"), queues.map((queue) => this.#queue(queue))]),
      which: part("#which", () => Object.entries(STATES).map(([state, label]) => h("button", {
        "aria-current": state === this.#state && "true", "data-focus": state, onclick: this.#turning(() => (this.#state = state)),
      }, label))),
      listed: part("#listed", ([tickets, more]) => this.#list(tickets, more)),
      people: part("#people", (people) => people.map(({ name, status, chats, max_chats }) =>
        h(".row", h("span.grow", name), h("small", `${chats} of ${max_chats}`), badge(status, STATUS_TONES[status])))),
    };
  }

  async refresh() {
    const address = () => path`/console/api/desk?state=${this.#state}&queue=${this.queue}&after=${this.#pages.at(-1)}`;
    const asked = address();
    const { now, queues, people, mine, tickets, more } = await call("GET", asked);
    if (asked !== address()) return;
    skew = now - Date.now() / 1000;
    Object.assign(this, { queues, people });
    const me = people.find(({ name }) => name === pageData.me);
    if (me) $("#presence").value = me.status;
    const own = queues.filter(({ name }) => !me?.queues || me.queues.includes(name));
    const waiting = own.reduce((sum, queue) => sum + queue.waiting, 0);
    this.parts.mine(mine);
    this.parts.queues([own.length > 1 ? [{ name: "", waiting, open: true }, ...own] : own, this.queue]);
    this.parts.which(this.#state);
    this.parts.listed([tickets, more, asked]);
    this.parts.people(people.filter(({ status, chats }) => status !== "offline" || chats).map((each) => ({ ...each, seen_at: 0 })));
    this.select(this.#selected);
    const needing = waiting + mine.filter((ticket) => ticket.unanswered).length;
    document.title = `${needing ? `(${needing}) ` : ""}Desk · Playcall`;
  }

  select(id) {
    this.#selected = id;
    for (const row of $$("#board .ticket")) row.ariaCurrent = row.dataset.focus === id ? "true" : null;
  }

  /** Open the ticket so many places from the one that is open. */
  step(by) {
    const ids = [...new Set($$("#board .ticket").map((row) => row.dataset.focus))];
    const id = ids[ids.includes(this.#selected) ? ids.indexOf(this.#selected) + by : 0];
    if (id) this.open(id);
    $("#board .ticket[aria-current]")?.scrollIntoView({ block: "nearest" });
    return id;
  }

  /** A handler that changes what is listed. It starts from the first page, unless `change` gives other pages. */
  #turning(change) {
    return action(() => {
      const pages = change();
      this.#pages = Array.isArray(pages) ? pages : [""];
      return this.refresh();
    });
  }

  #queue({ name, description, waiting, oldest, open }) {
    return h("button", {
      title: description, "aria-current": name === this.queue && "true", "data-focus": `queue:${name}`,
      onclick: this.#turning(() => (this.queue = name)),
    }, h("span.grow", name || "All"), !open && badge("closed"), oldest && h("small", clock({ since: oldest })),
      badge(waiting.toLocaleString(), waiting ? "info" : ""));
  }

  #list(tickets, more) {
    const earlier = this.#pages.length > 1;
    return [
      tickets.length ? h(".menu", tickets.map((ticket) => this.#row(ticket))) : empty(`No ticket is ${this.#state}`),
      (earlier || more) && h(".row.spread",
        h("button.small", { disabled: !earlier, "data-focus": "back", onclick: this.#turning(() => this.#pages.slice(0, -1)) }, "Previous"),
        h("button.small", { disabled: !more, "data-focus": "on", onclick: this.#turning(() => [...this.#pages, tickets.at(-1).id]) }, "More")),
    ];
  }

  #row(ticket) {
    const onclick = (event) => {
      if (event.ctrlKey || event.metaKey || event.shiftKey) return;
      event.preventDefault();
      this.open(ticket.id, { focus: true });
    };
    const where = ticket.holder && ticket.holder !== pageData.me ? `${ticket.queue} · ${ticket.holder}` : ticket.queue;
    return h("a.ticket", { href: path`?ticket=${ticket.id}`, "data-focus": ticket.id, onclick },
      h("span.gist", { dir: "auto" }, ticket.erased ? "Erased" : ticket.summary || ticket.reason || ticket.id),
      h("span.row", h("small", where, " · ", ticket.state === "closed" ? [clock({ since: ticket.updated_at }), " ago"] : clock({ since: ticket.opened_at })),
        flags(ticket)));
  }
}
