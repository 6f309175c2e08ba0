// Searching conversations. The query stays in the tab, so that Back returns to it.

import { $, duration, fill, h, localTime } from "./dom.js";
import { kept } from "./drafts.js";
import { Failure, call, path } from "./net.js";
import { action, empty, stateBadge } from "./ui.js";

const OWNERS = { bot: "Bot", queue: "Queue", person: "Person", nobody: "Closed" };
const [form, found] = [$("form"), $("#found")];
let searching;

/** Days are the reader's own. */
function midnight(day, later = 0) {
  const date = new Date(`${day}T00:00`);
  date.setDate(date.getDate() + later);
  return date.toISOString();
}

function queryOf({ parameter, value, since, until, ...rest }) {
  if (parameter && !value) throw new Failure(400, `Give the value that ${parameter} has had.`);
  const values = parameter ? { parameters: { [parameter]: value } } : { value };
  return { ...rest, ...values, since: since && midnight(since), until: until && midnight(until, 1), limit: 25 };
}

async function search() {
  const given = Object.fromEntries([...new FormData(form)].map(([name, value]) => [name, value.trim()]).filter(([, value]) => value));
  kept.set("search", given);
  searching?.abort();
  const { signal } = (searching = new AbortController());
  const rows = h("tbody");
  let cursor;
  const more = h("button", { onclick: action(load) }, "Show more");
  async function load() {
    const page = await call("POST", "/console/api/conversations", { ...queryOf(given), cursor }, { signal });
    rows.append(...page.conversations.map(row));
    more.hidden = (cursor = page.next) === null;
  }
  try {
    await load();
  } catch (error) {
    if (!signal.aborted) fill(found, h("p.notice.bad", { role: "alert" }, error.message));
    return;
  }
  const heads = ["Conversation", "Outcome", "Now with", "Agent", "Began", "Lasted"];
  if (rows.rows.length) fill(found, h("table.found", h("thead", h("tr", heads.map((head) => h("th", head)))), rows), more);
  else if (Object.keys(given).length) fill(found, empty("Nothing matches", "Words and values must be whole: “refund” does not find “refunded”. Masked values cannot be found."));
  else fill(found, empty("No conversations yet", "They appear here as soon as a customer writes."));
}

const row = ({ id, opening, state, owner, agent, started_at, updated_at }) => h("tr",
  h("td", h("a.mono", { href: path`/console/conversations/${id}` }, id), h(".opening", { dir: "auto" }, opening)),
  h("td", stateBadge(state)), h("td", OWNERS[owner]), h("td", agent), h("td", localTime(started_at)),
  h("td", duration(updated_at - started_at)));

form.addEventListener("submit", (event) => {
  event.preventDefault();
  search();
});
form.addEventListener("reset", () => setTimeout(search));
for (const [name, value] of Object.entries(kept.get("search") ?? {})) form.elements[name].value = value;
search();
