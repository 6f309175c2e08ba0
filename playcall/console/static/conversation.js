// One conversation: its transcript and status, what an operator does with it, and the auditor's views.

import { replayView, timelineView, verification } from "./conversation_audit.js";
import { $, $$, fill, h, localTime, newId, pageData } from "./dom.js";
import { call, download, path } from "./net.js";
import { Transcript } from "./transcript.js";
import { action, badge, dialog, empty, definitionList, field, stateBadge } from "./ui.js";

const OWNERS = { bot: "The bot", queue: "A queue", person: "A person", nobody: "Nobody: it is closed" };
const { conversation, messages } = pageData;
const may = (permission) => pageData.may.includes(permission);
const url = path`/v1/conversations/${conversation.id}`;
const toDesk = (ticket) => path`/console/desk?ticket=${ticket.id}`;

function transcriptView() {
  if (!messages.length) return empty(conversation.erased_at ? "Its content has been erased" : "Nothing has been said");
  const transcript = new Transcript(h(".transcript", { "aria-label": "Transcript" }), { own: ["bot", "person"] });
  transcript.addAll(messages);
  return transcript.element;
}

const views = { transcript: ["Transcript", transcriptView] };
if (may("audit")) Object.assign(views, { timeline: ["Timeline", timelineView], replay: ["Replay", replayView] });
const made = new Map();

/** A view is made when it is first shown, since the journal records each read of its timeline. */
function showView() {
  const name = Object.keys(views).find((each) => `#${each}` === location.hash) ?? "transcript";
  if (!made.has(name)) made.set(name, views[name][1](conversation));
  fill($("#view"), made.get(name));
  for (const tab of $$("#views a")) tab.ariaCurrent = tab.hash === `#${name}` ? "true" : null;
}

function command(label, explanation, input, send, tone = "") {
  const submit = async () => {
    const next = await send(input.control.value.trim());
    if (next) location.assign(next);
    else location.reload();
  };
  const content = [h("p", explanation), field(input.label, input.control, input.hint)];
  return h(`button.${tone}`, { onclick: () => dialog(`${label} ${conversation.id}`, content, { label, tone: tone || "primary", submit }) }, label);
}

const reason = () => ({ label: "Reason", control: h("input", { maxlength: 1000 }), hint: "It goes in the journal." });
const takeover = newId();

async function exportBundle() {
  const href = URL.createObjectURL(await download(`${url}/audit/bundle`));
  h("a", { href, download: `${conversation.id}.audit.jsonl` }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

const open = conversation.owner !== "nobody";
fill($("#commands"),
  may("audit") && h("button", { onclick: action(exportBundle) }, "Export"),
  open && may("supervise") && command("Take over", "The bot stops, even in the middle of a turn, and the conversation is yours at the desk.", reason(),
    async (text) => toDesk(await call("POST", `${url}/take-over`, { reason: text, id: takeover }))),
  open && may("operate") && [
    command("Move", "It carries on with another release of its agent, and keeps its transcript, parameters and open playbooks.",
      { label: "Release", control: h("input.mono", { placeholder: "The latest" }) },
      async (release) => void (await call("POST", `${url}/move`, { release: release || null }))),
    command("Close", "It ends now, and cannot be reopened. A write that has been sent is finished first.", reason(),
      async (text) => void (await call("POST", `${url}/close`, { reason: text })), "danger"),
  ]);

const { state, owner, agent, release, started_at, updated_at, playbooks, parameters, legal_hold, erased_at } = conversation;
const ticketLink = h("p", { hidden: true });
fill($("#about"),
  may("audit") && verification(conversation),
  definitionList({
    Outcome: stateBadge(state), "Now with": OWNERS[owner], Agent: agent, Release: h("code", release),
    Began: localTime(started_at), "Last entry": localTime(updated_at),
    ...(playbooks.length > 0 && { Playbooks: playbooks.join(" › ") }),
    ...(legal_hold && { Retention: badge("Legal hold", "warn") }),
    ...(erased_at && { Erased: localTime(erased_at) }),
  }),
  ticketLink,
  Object.keys(parameters).length > 0 && [h("h2", "Parameters"), definitionList(parameters)],
  !may("audit") && h("small", "The timeline, verification, export and replay need the auditor role."));

fill($("#views"), Object.entries(views).map(([name, [label]]) => h("a", { href: `#${name}` }, label)));
addEventListener("hashchange", showView);
showView();

if (may("supervise")) action(async () => {
  const { ticket } = await call("GET", `${url}/ticket`);
  if (ticket) fill(ticketLink, h("a", { href: toDesk(ticket) }, `Ticket ${ticket.id}`), ` is ${ticket.state}.`).hidden = false;
})();
