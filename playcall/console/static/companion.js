// Companions, the profiles that name them, and the simulator.

import { $, fill, h } from "./dom.js";
import { broken, draft, editable, namesIn, route, start } from "./draft.js";
import { fileLink, newFile, onSaved, openEditor, pathsToShow } from "./editor.js";
import { simulator } from "./simulator.js";
import { action, check, empty, select } from "./ui.js";

const TRIGGERS = [["customer_message", "The customer's message"], ["agent_message", "The human agent's message"], ["end_of_utterance", "Anyone's message"], ["never", "Never"]];
const USES = [["", "Off"], ["both", "Guidance and questions"], ["proactive", "Guidance only"], ["reactive", "Questions only"]];

const blankCompanion = () => ({ description: "", instructions: "", assistant_instructions: "", trigger: "customer_message", tools: [], guidance: [], use_playbooks: true });
const blankEntry = () => ({ name: "", description: "", condition: "", steps: [""], tools: [], trigger: null, suggest_reply: true });
const blankProfile = () => ({ description: "", companion: namesIn("companions")[0] ?? "default", queues: [] });

const general = (form) => [
  form.line("description", "Description"),
  form.text("instructions", "Overarching guidance", { hint: "Governs every suggestion, such as tone of voice." }),
  form.text("assistant_instructions", "Instructions for the assistant", { hint: "Governs its answers to the human agent's questions." }),
  h(".halves", form.choice("trigger", "Guidance is set off by", TRIGGERS)),
  form.flag("use_playbooks", "The agent's playbooks serve as guidance too"),
];

const guidance = (form) => [
  form.value.guidance.length === 0 && empty("No guidance entries", "An entry says when it applies, and what the human agent does then."),
  form.items("guidance", "Entry", (entry) => [
    h(".halves", entry.line("name", "Name", { required: true }), entry.choice("trigger", "Set off by", [["", "As for the companion"], ...TRIGGERS], { blank: null })),
    h(".halves", entry.text("condition", "Condition", { placeholder: "Whenever no other entry applies" }), entry.text("description", "Background")),
    entry.items("steps", "Step", (_, index, steps) => steps.text(index, `Step ${index + 1}`, { required: true })),
    entry.adder("steps", "Add step", () => ""),
    entry.ticks("tools", "Further tools while it applies", namesIn("tools")),
    entry.flag("suggest_reply", "Suggest a reply"),
  ]),
  form.adder("guidance", "Add entry", blankEntry),
];

function tools(form) {
  const chosen = form.value.tools;
  const row = (name) => {
    const own = chosen.find((tool) => tool.name === name);
    const switched = ({ target }) => {
      if (!target.value) chosen.splice(chosen.indexOf(own), 1);
      else if (own) own.use = target.value;
      else chosen.push({ name, use: target.value, confirm: false });
      form.redraw(["tools", name]);
    };
    return form.inside("tools").placed(name, h("tr",
      h("td", name),
      h("td", select(USES, { "aria-label": `Use of ${name}`, value: own?.use ?? "", onchange: switched })),
      h("td", own && check("Confirm reads too", { checked: own.confirm, oninput: ({ target }) => (own.confirm = target.checked) }))));
  };
  const names = [...new Set([...namesIn("tools"), ...chosen.map(({ name }) => name)])];
  if (!names.length) return empty("The agent has no tools");
  return [h(".scroll", h("table", h("tbody", names.map(row)))), h("small", "A write always waits for the human agent's confirmation.")];
}

const profile = (form) => [
  form.line("description", "Description"),
  h(".halves", form.choice("companion", "Companion", [...new Set([...namesIn("companions"), "default"])])),
  form.ticks("queues", "Queues whose conversations use this profile", [...new Set(["default", ...namesIn("queues")])]),
];

const menu = h("nav.menu.card.files", { "aria-label": "Companions and profiles" });
const content = h("div");

function drawMenu() {
  const { file } = route();
  const group = (title, noun, folder, blank) => [
    h("h2", title),
    pathsToShow(folder).map((path) => fileLink(path, file)),
    editable && h("button.new", { onclick: action(() => newFile(noun, folder, blank())) }, `New ${noun}`),
  ];
  fill(menu,
    h("a", { href: "#", "aria-current": !file && "page" }, "Simulator"),
    group("Companions", "companion", "companions", blankCompanion),
    group("Profiles", "profile", "profiles", blankProfile));
}

onSaved(drawMenu);
start(async (asked) => {
  const address = location.hash;
  const tabs = { companions: { General: general, Guidance: guidance, Tools: tools }, profiles: { Profile: profile } }[asked.file?.split("/")[0]];
  const shown = tabs ? await openEditor(asked.file, tabs, asked) : draft.release ? simulator() : broken();
  if (location.hash !== address) return;
  drawMenu();
  if (shown !== content.firstChild) fill(content, shown);
  if (!menu.isConnected) fill($("#page"), h(".sided", menu, content));
});
