// A chat with the draft. The server keeps nothing: `status.state` is the whole conversation.

import { $, duration, fill, h } from "./dom.js";
import { broken, draft, refresh, start } from "./draft.js";
import { kept } from "./drafts.js";
import { jsonField } from "./forms.js";
import { events } from "./net.js";
import { Tree } from "./preview_tree.js";
import { Transcript } from "./transcript.js";
import { action, badge, dialog, empty, definitionList, field, select, submitOnEnter } from "./ui.js";

const KEPT = "playcall.preview";
const log = h(".transcript", { "aria-label": "Preview" });
const transcript = new Transcript(log, { names: { customer: "You, as the customer" } });
const tree = new Tree(() => status.state, () => running || drawStatus());
const pending = h(".stack.tight");
const box = submitOnEnter(h("textarea", { rows: 1, dir: "auto", required: true, "aria-label": "Message", placeholder: "Write as the customer" }));
const controls = h("fieldset.stack.tight");
const settings = { playbook: "", language: "", parameters: {} };
let [status, record, running] = [{}, [], null];

/** One request. If it fails, the preview is as it was before. */
async function play(step) {
  running = new AbortController();
  const mine = running;
  const fresh = [];
  let reached;
  controls.disabled = true;
  fill(pending);
  try {
    for await (const found of events("POST", "/console/api/preview/steps", { ...step, state: status.state }, { signal: mine.signal })) {
      if (found.event === "journal_event") fresh.push(show(found.data));
      else if (found.event === "state") reached = found.data;
      else if (["thinking", "token", "discard"].includes(found.event)) transcript.stream(found);
    }
  } finally {
    if (!mine.signal.aborted) settle(reached, fresh);
  }
  return Boolean(reached);
}

function settle(reached, fresh) {
  running = null;
  transcript.settle();
  if (reached) [status, record] = [reached, [...record, ...fresh]];
  kept.set(KEPT, { status, record });
  if (reached) drawStatus();
  else drawAll();
  box.focus();
}

function show(event) {
  const { kind, body } = event;
  if (kind === "turn.received" && body.text) transcript.add({ by: "customer", text: body.text });
  if (kind === "turn.received" && body.event) transcript.add({ by: "system", text: `Event ${body.event.name}` });
  if (kind === "reply.sent") {
    transcript.settle();
    for (const said of body.messages ?? []) transcript.add({ by: "bot", ...said });
    if (body.refusal) transcript.add({ by: "system", text: body.refusal });
    if (body.owner === "queue") transcript.add({ by: "system", text: "People would have the conversation now. A preview makes no ticket." });
    if (body.owner === "nobody") transcript.add({ by: "system", text: "The conversation has ended." });
  }
  tree.add(event);
  return event;
}

function drawAll() {
  transcript.clear();
  tree.clear();
  if (!record.length) log.append(empty("Talk to the saved draft", "Nothing here is stored, and no queue, webhook or figure hears of it. Reads really run. Before a write, you are asked."));
  record.forEach(show);
  drawStatus();
}

function drawStatus() {
  const { write, function: client, timer_in: timer, ended, release, parameters } = status;
  controls.disabled = Boolean(write || ended);
  tree.showSession(parameters ?? {});
  fill(pending,
    release && draft.release && release !== draft.release.id && h("p.notice.info", "The draft has changed since this preview began. Start a new one to use it."),
    write && askAbout(write),
    client && askForResult(client));
  fill($(".extras", controls),
    h("button.quiet.small", { onclick: action(sendEvent) }, "Send an event"),
    timer > 0 && h("button.quiet.small", { onclick: action(() => play({ do: "wait" })) }, `Skip ${duration(Math.round(timer / 60) * 60 || timer).replace(/ 0 \w+$/, "")}, to the next timer`));
}

function outcomeForm(use, heading, label, step, ...buttons) {
  let data = null;
  const error = h("input");
  return h("form.notice.warn.stack.tight", { "aria-label": heading, onsubmit: action(() => play({ do: step, data, error: error.value })) },
    h(".row", h("strong", heading), badge(`${use.tool}.${use.action}`)),
    definitionList(use.arguments ?? {}),
    h(".halves", jsonField("Output", null, (value) => (data = value), { any: true }), field("Or an error", error)),
    h(".row", h("button.primary", { type: "submit" }, label), buttons));
}

const askAbout = (write) => outcomeForm(write, "The playbook is about to write", "Pretend", "pretend",
  h("button.danger", { onclick: action(() => play({ do: "send" })) }, "Really send it"));

const askForResult = (use) => outcomeForm(use, "The client is to run a function", "Give this result", "result");

/** What the first turn carries, as a client application would send it. */
function opening() {
  if (status.state) return {};
  const given = Object.entries(settings.parameters);
  const only = (trusted) => Object.fromEntries(given.filter(([name]) => Boolean(draft.release.parameters[name]?.trusted) === trusted));
  return { playbook: settings.playbook, language: settings.language, parameters: only(false), trusted: only(true) };
}

async function say() {
  const text = box.value;
  box.value = "";
  let said = false;
  try {
    said = await play({ text, ...opening() });
  } finally {
    if (!said) box.value ||= text;
  }
}

async function sendEvent() {
  let data = null;
  const name = h("input", { required: true });
  if (await dialog("Send an event", [field("Name", name), jsonField("Data", null, (value) => (data = value), { any: true })], { label: "Send" })) {
    await play({ do: "event", text: name.value, data, ...opening() });
  }
}

async function restart() {
  running?.abort();
  [status, record] = [{}, []];
  settle(null, []);
  await refresh();
}

async function changeSettings() {
  const { agent, playbooks, parameters: declared } = draft.outline;
  let { parameters } = settings;
  const playbook = select([["", `The agent's start (${agent.start})`], ...Object.keys(playbooks)], { value: settings.playbook });
  const language = h("input", { value: settings.language, placeholder: agent.language });
  const names = Object.keys(declared).join(", ");
  const hint = `They also fill the playbook's inputs. ${names && `The agent declares: ${names}.`}`;
  const content = [h(".halves", field("Start in", playbook), field("Language", language)), jsonField("Session parameters", parameters, (value) => (parameters = value), { hint })];
  if (await dialog("Set up a preview", content, { label: "Start" })) {
    Object.assign(settings, { playbook: playbook.value, language: language.value, parameters });
    kept.set(`${KEPT}.settings`, settings);
    await restart();
  }
}

start(() => {
  if (!draft.release) return fill($("#page"), broken());
  ({ status = {}, record } = kept.get(KEPT) ?? { status, record });
  Object.assign(settings, kept.get(`${KEPT}.settings`));
  fill(controls, h("form.composer", { onsubmit: action(say) }, box, h("button.primary", { type: "submit" }, "Send")), h(".row.extras"));
  const buttons = h(".row", h("button.small", { onclick: action(changeSettings) }, "Set up"), h("button.small", { onclick: action(restart) }, "New preview"));
  fill($("#page"), h(".halves", h("section.card.stack.tall", h(".row.spread", h("h2", "Chat"), buttons), log, pending, controls), tree.element));
  drawAll();
  box.focus();
});
