// The desk: the board of queues beside one ticket, kept up to date, with keys for everything.

import { Board } from "./desk_board.js";
import { TicketView } from "./desk_ticket.js";
import { $, $$, fill, h, pageData } from "./dom.js";
import { Outbox, joined, kept } from "./drafts.js";
import { serial, whileVisible } from "./live.js";
import { Failure, call, follow, path } from "./net.js";
import { action, dialog, empty, explain, toast } from "./ui.js";

const HEARTBEAT_MS = 60_000;
const RECHECK_MS = 15_000; // Live events can be lost.
const KEYS = {
  n: "Take the next ticket", "j k": "Next and previous ticket in the lists", c: "Claim, or take over", r: "Write a reply",
  i: "Write a note", g: "Use the suggested reply", a: "Ask the assistant", s: "Stop the assistant", t: "Transfer",
  l: "Release to the queue", h: "Hand back to the bot", e: "Resolve", p: "Approve the write", x: "Reject the write",
  Enter: "Send; with Shift, start a line", "Ctrl+Enter": "Confirm a dialog from its text box", Esc: "Leave the text box, so that these keys work",
};

let view = null;
const board = new Board({ open });
const outbox = new Outbox(`outbox:${pageData.me}`, {
  async send({ ticket, kind, text, id }) {
    await call("POST", path`/v1/tickets/${ticket}/${kind}`, { text, id });
    if (view?.id === ticket) await quietly(view.refresh());
  },
  onChange: () => view?.drawUnsent(),
  onReturn({ ticket, kind, text }, failure) {
    if (view?.id === ticket) view.giveBack(kind, text);
    else kept.set(`${kind}:${ticket}`, joined(text, kept.get(`${kind}:${ticket}`)));
    const why = failure ? `Not sent. ${failure.message}` : "It may have been sent, so look at the transcript.";
    toast(`${why} The ${kind} is back in the box of ${ticket}.`, failure ? "bad" : "warn");
  },
});

/** What runs in the background reports a failure in one banner, and is tried again later. */
async function quietly(work) {
  try {
    await work;
    $("#offline").hidden = true;
  } catch (error) {
    if (!(error instanceof Failure)) return explain(error);
    const signIn = ["Your sign-in has ended. ", h("a", { href: "/console/", target: "_blank" }, "Sign in"), " in a new tab."];
    fill($("#offline"), error.status === 401 ? signIn : `${error.message} Trying again.`, " Your drafts are kept.").hidden = false;
  }
}

const refreshBoard = serial(() => quietly(board.refresh()), 500);
const refresh = () => Promise.all([refreshBoard(), view && quietly(view.refresh())]);

function open(id, { focus = false } = {}) {
  if (id !== (view?.id ?? null)) history.pushState(null, "", id ? path`?ticket=${id}` : location.pathname);
  return show(id, focus);
}

async function show(id, focus) {
  if (id !== view?.id) {
    view?.close();
    view = id && new TicketView(id, { board, outbox, open, onChange: refreshBoard });
  }
  $(".desk").classList.toggle("open", Boolean(id));
  board.select(id);
  if (!view) return fill($("#ticket"), empty("No ticket is open", "Take the next one, or choose one from the list."));
  const shown = view;
  await quietly(shown.refresh());
  if (focus && shown === view) shown.focus();
}

function press(key) {
  if (key === "j" || key === "k") return board.step(key === "j" ? 1 : -1);
  const control = $$(`[data-key="${CSS.escape(key)}"]`).find((each) => each.checkVisibility() && !each.disabled);
  control?.[control instanceof HTMLTextAreaElement ? "focus" : "click"]();
  return control;
}

document.addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing || $("dialog[open]")) return;
  if (event.target.matches("input, textarea, select")) {
    if (event.key === "Escape") $("#ticket").focus();
  } else if ((!event.repeat || "jk".includes(event.key)) && press(event.key)) event.preventDefault();
});

$("#keys").addEventListener("click", () => dialog("Keyboard shortcuts",
  h("dl.definitions", Object.entries(KEYS).map(([keys, what]) => [h("dt.row", keys.split(" ").map((key) => h("kbd", key))), h("dd", what)])),
  { label: "" }));

$("#take-next").addEventListener("click", action(async () => {
  const { ticket } = await call("POST", "/v1/tickets/next", { queue: board.queue }).finally(refreshBoard);
  if (ticket) await open(ticket.id, { focus: true });
  else toast("No ticket that you can take is waiting.");
}));

$("#presence").addEventListener("change", ({ target }) =>
  call("PUT", "/v1/desk/presence", { status: target.value }).catch(explain).finally(refreshBoard));

async function watch(signal) {
  const heard = ({ event, data }) => {
    refreshBoard();
    if (view && (event === "ready" || data.ticket === view.id)) quietly(view.refresh());
  };
  while (!signal.aborted) {
    await quietly(follow("/v1/desk/stream", heard, { signal, onState: (state) => state === "reconnecting" && refresh() }));
    await new Promise((resolve) => setTimeout(resolve, 5000));
  }
}

const heartbeat = () => quietly(call("PUT", "/v1/desk/presence"));
const showAddress = () => show(new URLSearchParams(location.search).get("ticket"));

addEventListener("popstate", showAddress);
showAddress();
outbox.flush();
await heartbeat();
whileVisible(watch);
refreshBoard();
setInterval(heartbeat, HEARTBEAT_MS);
setInterval(refresh, RECHECK_MS);
