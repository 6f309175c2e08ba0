// The example editor.

import { h } from "./dom.js";
import { count, draft, namesIn } from "./draft.js";
import { handle } from "./forms.js";
import { call } from "./net.js";
import { action, field, select } from "./ui.js";

const STATES = ["OK", "CANCELLED", "FAILED", "ESCALATED", "PENDING"];
const run = (folder) => ({ name: namesIn(folder)[0] ?? "", inputs: {}, outputs: {}, state: "OK" });
const waitStep = (label) => ({ label, blank: () => "", draw: (form, kind) => form.line(kind, label, { required: true, placeholder: "Its name in the playbook" }) });
const speech = (label) => ({ label, blank: () => "", draw: (form, kind) => form.text(kind, label, { required: true }) });

const KINDS = {
  user: speech("User input"),
  agent: speech("Agent response"),
  tool: { label: "Tool use", blank: () => ({ name: namesIn("tools")[0] ?? "", action: "", input: {}, output: null }), draw: toolUse },
  playbook: { label: "Playbook invocation", blank: () => ({ ...run("playbooks"), input_summary: "", output_summary: "" }), draw: invocation },
  flow: { label: "Flow invocation", blank: () => run("flows"), draw: invocation },
  event: { label: "Event", blank: () => ({ name: "", data: null }), draw: event },
  wait: waitStep("Wait for an event"),
  schedule: waitStep("Schedule a follow-up"),
  cancel: waitStep("Cancel a wait or follow-up"),
};

export const blankExample = () => ({
  name: "", description: "", selection: "dynamic", match: "", language: "", input_summary: "", inputs: {}, actions: [], output_summary: "", outputs: {}, state: "PENDING",
});

/** `position` is the saved example's place among those of its playbook, if it has one. */
export function exampleForm(form, playbook, position) {
  const { actions } = form.value;
  const agent = draft.outline?.agent;
  const tokens = draft.release?.playbooks[playbook]?.examples[position]?.tokens;
  const insert = (index, kind) => {
    actions.splice(index, 0, { [kind]: KINDS[kind].blank() });
    form.redraw([...form.at, "actions", index]);
  };
  const adding = (label, text, index) => {
    const kinds = Object.entries(KINDS).map(([kind, each]) => [kind, each.label]);
    const list = select([["", text], ...kinds], { "aria-label": label, title: label, class: "adding" });
    list.addEventListener("change", () => {
      const kind = list.value;
      list.value = "";
      if (list.form.reportValidity()) insert(index, kind);
    });
    return list;
  };
  const drawAction = (own) => {
    const kind = Object.keys(KINDS).find((each) => own.value[each] != null);
    return h(`.action.stack.tight.by-${kind}`, KINDS[kind].draw(own, kind));
  };
  const more = (index) => [
    adding("Insert an action above", "+", index),
    handle("✂", "Remove all that follows", index < actions.length - 1 && (() => (actions.splice(index + 1), form.redraw()))),
  ];
  return [
    h(".columns",
      form.line("name", "Name", { placeholder: "That of its file" }),
      form.choice("selection", "Strategy", [["dynamic", "Dynamic: by relevance"], ["always", "Always"], ["never", "Never"]]),
      form.line("match", "Word match", { class: "mono", placeholder: "user:refund,any:getOrder" }),
      form.line("language", "Language", { placeholder: agent?.language, options: agent ? [agent.language, ...agent.languages, "any"] : [] })),
    form.line("description", "Description"),
    h(".halves", form.text("input_summary", "Input summary"), form.json("inputs", "Input parameters")),
    h(".row.spread", h("h3", "Actions"), tokens !== undefined && h("small", `As saved, it costs about ${count(tokens, "token")}.`)),
    h(".stack.tight", form.items("actions", "Action", drawAction, { more })),
    generator(form, playbook, position, adding("Add an action", "Add an action…", actions.length)),
    h("h3", "Ending"),
    h(".columns", form.choice("state", "State", STATES), form.text("output_summary", "Output summary"), form.json("outputs", "Output parameters")),
  ];
}

function toolUse(parent) {
  const form = parent.inside("tool");
  const actions = Object.keys(draft.outline?.tools[form.value.name] ?? {});
  const changed = () => {
    form.value.action = "";
    form.redraw([...form.at, "name"]);
  };
  return [
    h(".halves", form.choice("name", "Tool", namesIn("tools"), { changed }),
      form.choice("action", "Action", [["", actions.length === 1 ? `Its only one (${actions[0]})` : "Choose…"], ...actions])),
    h(".halves", form.json("input", "Input"), form.json("output", "Output", { any: true })),
  ];
}

function invocation(parent, kind) {
  const form = parent.inside(kind);
  return [
    h(".halves", form.choice("name", kind === "flow" ? "Flow" : "Playbook", namesIn(`${kind}s`)), form.choice("state", "It ends", STATES)),
    h(".halves", form.json("inputs", "Inputs"), form.json("outputs", "Outputs")),
    kind === "playbook" && h(".halves", form.text("input_summary", "Summary given"), form.text("output_summary", "Summary returned")),
  ];
}

function event(parent) {
  const form = parent.inside("event");
  return h(".halves", form.line("name", "Event", { required: true }), form.json("data", "Data", { any: true }));
}

const notes = new WeakMap();

function generator(form, playbook, position, adding) {
  const example = form.value;
  const generate = action(async () => {
    if (!said.form.reportValidity()) return;
    const typed = said.value.trim() ? [{ user: said.value.trim() }] : [];
    const asked = { playbook, position, example: { ...example, actions: [...example.actions, ...typed] } };
    button.ariaBusy = "true";
    const { actions, ending, note } = await call("POST", "/console/api/draft/next-actions", asked).finally(() => (button.ariaBusy = null));
    example.actions.push(...typed, ...actions);
    Object.assign(example, { state: ending?.state ?? "PENDING", output_summary: ending?.summary ?? "", outputs: ending?.outputs ?? {} });
    notes.set(example, note);
    form.redraw([...form.at, "next"]);
  });
  const said = h("input", { dir: "auto", onkeydown: (pressed) => pressed.key === "Enter" && !pressed.isComposing && generate(pressed) });
  const button = h("button", { onclick: generate }, "Generate");
  return h(".stack.tight",
    notes.get(example) && h("p.notice.info", notes.get(example)),
    h(".composer.generator", form.placed("next", h(".grow", field("Next user input", said))), button, adding),
    h("small", "The model writes what follows, by the saved playbook. Reads really run; writes never do. Leave the box empty to go on from the last action."));
}
