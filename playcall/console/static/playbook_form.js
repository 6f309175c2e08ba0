// The tabs of a playbook's editor.

import { completing } from "./completion.js";
import { h } from "./dom.js";
import { count, draft, editable, hash, namesIn, stem } from "./draft.js";
import { newFile, pathsToShow } from "./editor.js";
import { blankExample, exampleForm } from "./example_form.js";
import { handle } from "./forms.js";
import { action, badge, empty, field } from "./ui.js";

const TYPES = ["string", "number", "integer", "boolean", "array", "object"];

export const blankPlaybook = () => ({ goal: "", type: "task", steps: "", inputs: {}, outputs: {}, tools: [], waits: {}, follow_ups: {}, handlers: [], examples: [] });

export const playbookTabs = { Instructions: instructions, Parameters: parameters, Examples: examples };

function instructions(form, _, { path }) {
  const references = () => [
    ...namesIn("tools").map((name) => `\${TOOL: ${name}}`),
    ...namesIn("playbooks").filter((name) => name !== stem(path)).map((name) => `\${PLAYBOOK: ${name}}`),
    ...namesIn("flows").map((name) => `\${FLOW: ${name}}`),
    ...Object.keys({ ...form.value.inputs, ...form.value.outputs, ...draft.outline?.parameters }).map((name) => `$${name}`),
  ];
  const { handlers, waits, follow_ups } = form.value;
  const others = [[handlers.length, "handler"], [Object.keys(waits).length, "wait"], [Object.keys(follow_ups).length, "follow-up"]].filter(([number]) => number);
  return [
    completing(form.text("goal", "Goal", { required: true, hint: "What the playbook achieves. Playbooks that call it see this." }), references),
    completing(form.text("steps", "Steps", { class: "steps", placeholder: "- Greet the customer.", hint: "A nested list in plain words. Type $ for a tool, playbook, flow or parameter." }), references),
    h(".columns", form.choice("type", "Type", [["task", "Task: returns to its caller"], ["routine", "Routine: takes the conversation over"]]), h("div")),
    form.ticks("tools", "Tools to offer although no step refers to them", namesIn("tools")),
    others.length > 0 && h("small", `Edit its ${others.map((pair) => count(...pair)).join(", ")} in the YAML.`),
  ];
}

function parameters(form) {
  return [
    parameterList(form, "inputs", "Input", "What its caller, or the session, gives it."),
    parameterList(form, "outputs", "Output", "What it gives back when it ends."),
  ];
}

function parameterList(parent, key, noun, hint) {
  const form = parent.inside(key);
  const declared = form.value;
  const add = () => {
    let name = noun.toLowerCase();
    while (name in declared) name += "_";
    declared[name] = { type: "string", description: "", required: true, sensitive: false };
    form.redraw([key, name]);
  };
  return h("section.stack.tight",
    h("div", h("h3", `${noun}s`), h("small", hint)),
    Object.keys(declared).map((name, index) => parameterRow(form, name, `${noun} ${index + 1}`)),
    h(".row", h("button.small", { onclick: add }, `Add ${noun.toLowerCase()}`)));
}

function parameterRow(form, initial, label) {
  const [declared, own] = [form.value, form.inside(initial)];
  let name = initial;
  const rename = ({ target }) => {
    const taken = target.value !== name && Object.hasOwn(declared, target.value);
    target.setCustomValidity(taken ? "Another parameter has this name." : "");
    if (taken || !target.value) return;
    for (const [key, value] of Object.entries(declared)) {
      delete declared[key];
      declared[key === name ? target.value : key] = value;
    }
    name = target.value;
  };
  const remove = () => (delete declared[name], form.redraw());
  return form.placed(initial, h(".item", { role: "group", "aria-label": label },
    h(".parameter.grow",
      field("Name", h("input.mono", { value: name, required: true, oninput: rename })),
      own.choice("type", "Type", TYPES),
      own.line("description", "Description"),
      h(".row", own.flag("required", "Required"), own.flag("sensitive", "Sensitive"))),
    h(".handles", handle("✕", "Remove", remove))));
}

function examples(form, route, editor) {
  const [playbook, inline] = [stem(editor.path), form.value.examples];
  const here = { file: editor.path, tab: "Examples" };
  if (inline[route.example]) {
    const position = Number(route.example);
    const remove = () => {
      inline.splice(position, 1);
      location.hash = hash(here);
    };
    return [
      h(".row.spread", h("a", { href: hash(here) }, "← All examples"), editable && h("button.small.quiet", { onclick: remove }, "Remove this example")),
      exampleForm(form.inside("examples").inside(position), playbook, position),
    ];
  }
  const checked = editor.dirty ? undefined : draft.release?.playbooks[playbook];
  const places = [
    ...inline.map((example, position) => [example.name || `example ${position + 1}`, { ...here, example: position }]),
    ...pathsToShow(`playbooks/${playbook}`).map((file) => [stem(file), { file }]),
  ];
  const rows = places.map(([name, place], position) => {
    const known = checked?.examples[position];
    return h("tr",
      h("td", h("a", { href: hash(place) }, known?.name ?? name)),
      h("td", known && badge(known.selection, known.selection === "always" ? "info" : "")),
      h("td.number", known?.tokens.toLocaleString()));
  });
  const budget = draft.release?.agent.model;
  return [
    rows.length === 0
      ? empty("No examples yet", "Examples teach the model more than steps do. Write one, or save one from a preview.")
      : h("table", h("thead", h("tr", h("th", "Example"), h("th", "Strategy"), h("th.number", "Tokens"))), h("tbody", rows)),
    checked && h("small", `Instructions and functions take about ${count(checked.tokens, "token")} of a budget of ${budget.token_budget.toLocaleString()}. `,
      `A prompt has every “always” example and up to ${budget.dynamic_examples} dynamic ones.`),
    editor.file.version !== null && h(".row", h("button", { onclick: action(() => newFile("example", `playbooks/${playbook}`, blankExample())) }, "New example")),
  ];
}
