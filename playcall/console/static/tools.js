// Try one action of a tool, from a form that is made from its schema.

import { $, duration, fill, h, link } from "./dom.js";
import { broken, draft, hash, start } from "./draft.js";
import { jsonField } from "./forms.js";
import { call, parseJson } from "./net.js";
import { action, badge, dialog, empty, definitionList, field, json, select } from "./ui.js";

const MAX_DEPTH = 3;
const OUTCOMES = { ok: ["Succeeded", "good"], error: ["Failed", "bad"], unknown: ["Outcome unknown: it may have happened", "warn"] };
let tools;
let parameters = {};

/** Gives a control, and a function that reads its value. Undefined leaves the argument out. */
function control(name, schema, required, depth) {
  const [label, hint] = [required ? name : `${name} (optional)`, schema.description];
  const types = [schema.type].flat().filter((type) => type !== "null");
  const type = types.length === 1 ? types[0] : undefined;
  const options = schema.enum ?? (type === "boolean" ? [true, false] : null);
  if (options) {
    const list = select([["", ""], ...options.map((option, index) => [String(index), typeof option === "string" ? option : JSON.stringify(option)])], { required });
    return [field(label, list, hint), () => (list.value ? options[list.value] : undefined)];
  }
  if (type === "object" && schema.properties && depth < MAX_DEPTH) {
    const [controls, read] = controlsOf(schema, required, depth + 1);
    const group = h("fieldset.item.stack", h("legend", label), hint && h("small", hint), controls);
    return [group, () => (required || Object.keys(read()).length ? read() : undefined)];
  }
  if (["string", "number", "integer"].includes(type)) {
    const attributes = type === "string" ? { dir: "auto" } : { type: "number", step: type === "integer" ? 1 : "any" };
    const input = h("input", { ...attributes, required, placeholder: schema.default });
    const number = () => (/^-?[1-9]\d*$/.test(input.value) ? parseJson(input.value) : input.valueAsNumber);
    return [field(label, input, hint), () => (input.value === "" ? undefined : type === "string" ? input.value : number())];
  }
  let typed;
  return [jsonField(label, null, (value) => (typed = value ?? undefined), { any: true, hint: `${hint ?? ""} As JSON${type ? `: an ${type}` : ""}.` }), () => typed];
}

function controlsOf(schema, required, depth) {
  const made = Object.entries(schema.properties ?? {}).map(([name, own]) => [name, ...control(name, own, required && Boolean(schema.required?.includes(name)), depth)]);
  return [made.map(([, element]) => element), () => Object.fromEntries(made.map(([name, , read]) => [name, read()]).filter(([, value]) => value !== undefined))];
}

function toolForm(tried) {
  const { tool, name, description, effect, runner } = tried;
  const [controls, read] = controlsOf(tried.parameters, true, 0);
  const result = h(".stack", { "aria-live": "polite" });
  const writes = effect === "write";
  const run = async () => {
    const asked = { tool, action: name, arguments: read(), parameters, confirm: writes };
    const warning = [h("p", "This is a write. It is really sent, and really changes things."), definitionList(asked.arguments)];
    if (writes && !(await dialog(`Run ${tool}.${name}?`, warning, { label: "Really send it", tone: "danger" }))) return;
    fill(result);
    fill(result, outcome(tried, await call("POST", "/console/api/draft/trials", asked)));
  };
  const form = h("form.stack", { onsubmit: action(run) },
    controls.length ? controls : h("p.muted", "It takes no arguments."),
    h("details", { open: Object.keys(parameters).length > 0 }, h("summary", "Session parameters"),
      jsonField("Parameters", parameters, (value) => (parameters = value), { hint: "For arguments and filters that are bound to a parameter. They count as trusted." })),
    h(".row", h(`button.${writes ? "danger" : "primary"}`, { type: "submit" }, writes ? "Run this write…" : "Run")));
  return h(".card.stack",
    h(".row", h("h2", `${tool}.${name}`), badge(effect, writes ? "warn" : "")),
    description && h("p.muted", description),
    runner === "client" ? h("p.notice.info", "This function runs in the customer's client, so it cannot be tried here.") : h(".halves", form, result));
}

function outcome({ search }, { status = "ok", output = null, milliseconds = 0 }) {
  const snippets = search && output?.snippets;
  const passage = ({ title, uri, text }) => h(".item.stack.tight", h("strong", link(uri, title || uri)), h("p", { dir: "auto" }, text));
  return [
    h(".row", badge(...OUTCOMES[status]), h("small", duration(milliseconds / 1000))),
    snippets ? [snippets.length ? snippets.map(passage) : h("p.muted", "Nothing was found."), h("details", h("summary", "As the model sees it"), json(output))] : json(output),
  ];
}

start(async (asked) => {
  if (!draft.release) return fill($("#page"), broken());
  tools ??= await call("GET", "/console/api/draft/tools");
  const actions = Object.values(tools).flatMap(Object.values);
  if (!actions.length) return fill($("#page"), h(".card", empty("The agent has no tools", "Add a file to its tools/ folder: an OpenAPI description, Python functions or a data store.")));
  const tried = tools[asked.tool]?.[asked.action] ?? actions[0];
  const entry = (each) => h("a", { href: hash({ tool: each.tool, action: each.name }), "aria-current": each === tried && "page" }, each.name, each.effect === "write" && badge("write", "warn"));
  const menu = h("nav.menu.card.files", { "aria-label": "Actions" }, Object.entries(tools).map(([tool, own]) => [h("h2", tool), Object.values(own).map(entry)]));
  fill($("#page"), h(".sided", menu, toolForm(tried)));
});
