// What can be done with a ticket, as buttons and their dialogs.

import { $$, h, localTime, newId, pageData } from "./dom.js";
import { draftBox, refused, write } from "./drafts.js";
import { Failure, call, path } from "./net.js";
import { action, check, dialog, definitionList, field, select, toast } from "./ui.js";

const WAITS = { wait: "Waits for the event", follow_up: "Follow-up", event: "Early event" };

/** The buttons that fit the ticket as it is: `main` below it, and `approval` beside the call. */
export function commands(view) {
  const { state, stranded, approval } = view.ticket;
  const waiting = state === "waiting";
  const inCharge = state !== "closed" && (view.mine || pageData.supervises);
  const button = (label, key, run, tone = "") =>
    h(`button.${tone}`, { "data-key": key, "data-focus": label, onclick: action(() => run(view)) }, label);
  return {
    main: [
      waiting && button("Claim", "c", claim, "primary"),
      state === "held" && !view.mine && pageData.supervises && button("Take over", "c", takeOver),
      (waiting || inCharge) && button("Transfer", "t", transfer),
      inCharge && !waiting && button("Release", "l", release),
      h(".grow"),
      inCharge && !stranded && button("Hand back", "h", handBack),
      inCharge && button("Resolve", "e", resolve),
    ],
    approval: approval && !stranded && (inCharge
      ? [button("Approve", "p", approve, "primary"), button("Reject", "x", reject)]
      : h("small", "Whoever holds the ticket decides.")),
  };
}

async function claim(view) {
  await call("POST", path`/v1/tickets/${view.id}/claim`).finally(() => changed(view));
  view.focus();
}

function changed(view) {
  view.desk.onChange();
  return view.refresh();
}

/** Ask, then send the command. It keeps its id until it is refused, so sending it again does nothing twice. */
async function command(view, name, { title, label = title, content, body, box, done, url = path`/v1/tickets/${view.id}/${name}` }) {
  const { outbox } = view.desk;
  let id = newId();
  const submit = async () => {
    // A reply that is still on its way would be refused once the ticket has left.
    if (outbox.stalled) throw new Failure(0, "One of your messages has yet to be sent. Try again once it has been.");
    await outbox.flush();
    await call("POST", url, { ...body?.(), id }).catch((error) => {
      if (refused(error)) id = newId();
      throw error;
    });
  };
  const draft = view.boxes.reply.value.trim() && h("p.notice.warn", "The reply in your box has not been sent.");
  box?.addEventListener("keydown", (event) => {
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) box.form.requestSubmit();
  });
  if (!(await dialog(title, [draft, content], { label, submit }))) return;
  if (box) write(box, "");
  if (done) {
    toast(done, "good");
    view.desk.onChange();
    return view.desk.open(null);
  }
  await changed(view);
  view.focus();
}

const boxFor = (view, name, attributes) => draftBox(`${name}:${view.id}`, { rows: 3, ...attributes });

function takeOver(view) {
  const box = boxFor(view, "take-over");
  return command(view, "take-over", {
    title: `Take over from ${view.ticket.holder}`, label: "Take over", box, content: field("Reason", box),
    url: path`/v1/conversations/${view.ticket.conversation}/take-over`, body: () => ({ reason: box.value }),
  });
}

function transfer(view) {
  const { queues, people } = view.desk.board;
  const queue = select(queues.map(({ name, open }) => [name, open ? name : `${name} (closed)`]), { value: view.ticket.queue });
  const free = people.filter(({ name, status, chats, max_chats }) => status === "available" && chats < max_chats && name !== view.ticket.holder);
  const person = select([["", "Whoever takes it"], ...free.map(({ name }) => name)]);
  const box = boxFor(view, "transfer");
  return command(view, "transfer", {
    title: "Transfer", box, done: "Transferred.", body: () => ({ queue: queue.value, person: person.value, note: box.value }),
    content: [h(".columns", field("Queue", queue), field("Person", person)), field("Note for colleagues", box)],
  });
}

function release(view) {
  const box = boxFor(view, "release");
  return command(view, "release", {
    title: "Release to the queue", label: "Release", box, done: "It is back in its queue.", body: () => ({ note: box.value }),
    content: field("Note for colleagues", box, "The ticket keeps its place."),
  });
}

/** The parts of a dialog that closes the ticket. */
function closing(view, hint) {
  const box = boxFor(view, "summary");
  const boxes = view.ticket.waits.map(({ name, kind, due, note, arrived }) => check(
    h("span", `${WAITS[kind]} `, h("code", name), arrived ? ", which has come" : due && [", due ", localTime(due)], note && `: ${note}`), { value: name }));
  const waits = h("fieldset.stack.tight", h("legend", "Keep these for the bot"), boxes,
    h("small", "Those that you leave unticked are cancelled, so that the bot does not repeat what you did."));
  return {
    box, content: [field("What you did", box, hint), boxes.length > 0 && waits],
    body: () => ({ summary: box.value, keep: $$(":checked", waits).map(({ value }) => value) }),
  };
}

function handBack(view) {
  const { box, content, body } = closing(view, "The bot is told, and may repeat it to the customer.");
  const speak = select([["null", "At once, if the customer had the last word"], ["true", "At once"], ["false", "When the customer next writes"]]);
  return command(view, "hand-back", {
    title: "Hand back to the bot", label: "Hand back", box, done: "The bot has the conversation again.",
    content: [content, field("The bot speaks", speak)], body: () => ({ ...body(), speak: JSON.parse(speak.value) }),
  });
}

function resolve(view) {
  const hint = "This ends the conversation. If a wait is kept it sleeps instead, and the bot may repeat your words.";
  return command(view, "resolve", { title: "Resolve", done: "Resolved.", ...closing(view, hint) });
}

function approve(view) {
  const { tool, action: name, arguments: given } = view.ticket.approval;
  return command(view, "approve", {
    title: `Approve ${tool}.${name}`, label: "Approve", done: "Approved. The bot makes the call.",
    content: [h("p", "The bot makes exactly this call, and goes on with the customer."), definitionList(given)],
  });
}

function reject(view) {
  const box = boxFor(view, "reject", { required: true });
  return command(view, "reject", {
    title: "Reject the call", label: "Reject", box, done: "Rejected. The bot goes on without the call.",
    content: field("Reason", box, "The bot may repeat it to the customer."), body: () => ({ reason: box.value }),
  });
}
