// What an auditor sees of a conversation: whether it verifies, its timeline, and a replay beside the record.

import { fill, h, pageData } from "./dom.js";
import { Failure, call, path } from "./net.js";
import { action, badge, dialog, empty, definitionList, json } from "./ui.js";

const AT_ONCE = 500;
const VERDICTS = {
  same: ["good", "The same actions and messages."],
  reworded: ["info", "The same actions, with other messages."],
  "different action": ["warn", "Some turn has other calls, arguments, playbooks or endings."],
  "different outcome": ["bad", "Other writes took effect, or it ended in another way."],
  failed: ["bad", "It could not be compared."],
};

/** An element that shows `waiting` until `load` gives its content, or else why that failed. */
function later(waiting, load) {
  const element = h(".stack", h("p.muted", waiting));
  load().then((content) => fill(element, content), (error) => {
    if (!(error instanceof Failure)) throw error;
    fill(element, h("p.notice.bad", { role: "alert" }, error.message));
  });
  return element;
}

const broken = (faults) => h(".notice.bad", { role: "alert" },
  h("strong", "The journal does not verify. "), faults.map(({ message }) => message).join(" "));

export const verification = ({ id }) => later("Verifying…", async () => {
  const { intact, faults, entries, anchored } = await call("GET", path`/v1/audit/verification?conversation=${id}`);
  const signed = anchored ? `${anchored.toLocaleString()} of them are under a signed head` : "no signed head covers them yet";
  return intact ? h(".notice.good", h("strong", "Verified. "), `The chain of ${entries.toLocaleString()} entries is intact; ${signed}.`) : broken(faults);
});

export const timelineView = ({ id }) => later("Reading the journal…", async () => {
  const { moments, faults, cost, cost_in_words } = await call("GET", path`/v1/conversations/${id}/audit`);
  const list = h("ol.timeline", { "aria-label": "Timeline" });
  const more = h("button", { onclick: extend }, "Show more");
  function extend() {
    list.append(...moments.splice(0, AT_ONCE).map((each) => entry(id, each)));
    more.hidden = !moments.length;
  }
  extend();
  return [faults.length > 0 && broken(faults), cost.calls > 0 && h("p", `Model cost: ${cost_in_words}`),
    h("small", "Sensitive values are masked. The journal has recorded that you read it."), list, more];
});

const clock = new Intl.DateTimeFormat([], { timeStyle: "medium" });

function entry(id, { sequence, at, kind, actor, depth, title, details, body }) {
  const date = new Date(at * 1000);
  const showPrompt = action(async () => {
    const { model, ...parts } = await call("GET", path`/v1/conversations/${id}/audit/prompts/${sequence}`);
    dialog(`The prompt of entry ${sequence}, for ${model}`, Object.entries(parts).map(([name, part]) =>
      [h("h3", name), part === null ? h("p.muted", "Not found with its recorded hash.") : json(part)]), { label: "" });
  });
  const ontoggle = ({ target }) => target.children.length === 1 && target.append(h(".stack.tight", definitionList(details),
    h(".row", h("button.small", { onclick: () => dialog(`Entry ${sequence}: ${kind}`, json(body), { label: "" }) }, "Whole entry"),
      kind === "model.called" && h("button.small", { onclick: showPrompt }, "Exact prompt"))));
  const summary = h("span.told", { dir: "auto" }, title);
  const told = body === null ? h("div", summary) : h("details", { ontoggle }, h("summary", summary));
  told.style.setProperty("--depth", Math.min(depth, 6));
  return h("li", { "data-kind": kind }, h("small.number", String(sequence)),
    h("small", h("time", { datetime: date.toISOString(), title: date.toLocaleString() }, clock.format(date))), h("small.actor", actor), told);
}

export function replayView({ id, erased_at }) {
  if (erased_at) return empty("Its content has been erased", "There is nothing to replay.");
  const against = pageData.hasDraft ? "the current draft" : "the deployed release";
  const result = h(".stack", { "aria-live": "polite" });
  const run = action(async () => {
    const comparing = call("POST", path`/console/api/conversations/${id}/replay`);
    fill(result, later("Replaying…", async () => compared(await comparing)));
    await comparing.catch(() => {});
  });
  return h(".stack",
    h("p.muted", `The customer's turns are sent again, to ${against}. Tools answer from the record, and none is called. `,
      "The model is asked where a prompt has changed, and sees the conversation unmasked."),
    h(".row", h("button.primary", { onclick: run }, `Replay against ${against}`)), result);
}

function compared({ comparison, draft, release }) {
  const against = draft ? "the draft" : "the deployed release";
  const { verdict, first, first_action, recorded_outcome, new_outcome, note, model } = comparison;
  const { recorded_tokens, new_tokens, calls_asked, calls_reused } = comparison;
  const [tone, meaning] = VERDICTS[verdict];
  const side = (title, lines, mark) => h("section.side", { "aria-label": title }, h("h3", title),
    lines.length ? lines.map(({ text, changed }) => h(changed ? mark : "div", { dir: "auto" }, text)) : h(".muted", "Nothing"));
  const sides = (recorded, now) => h(".halves", side("Recorded", recorded, "del"), side(`With ${against}`, now, "ins"));
  const turn = (title, found) => found && [h("h2", `${title}, in turn ${found.turn}`), h("p", { dir: "auto" }, found.request), sides(found.recorded, found.new)];
  return [
    h(".row", badge(verdict, tone), meaning),
    note && h("p.notice", note),
    turn("The first difference", first),
    turn("The first different action", first_action),
    verdict !== "failed" && [
      h("h2", "What lasts: writes, handovers and the ending"), sides(recorded_outcome, new_outcome),
      h("small", `Release ${release}. Tokens: ${recorded_tokens.toLocaleString()} recorded, ${new_tokens.toLocaleString()} new. Calls of ${model}: ${calls_asked} asked, ${calls_reused} reused.`)],
  ];
}
