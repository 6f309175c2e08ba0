import { $, fill, h } from "./dom.js";
import { broken, draft, editable, folderOf, hash, pathsIn, route, start, stem } from "./draft.js";
import { fileLink, newFile, onSaved, openEditor, pathsToShow } from "./editor.js";
import { exampleForm } from "./example_form.js";
import { picture } from "./picture.js";
import { blankPlaybook, playbookTabs } from "./playbook_form.js";
import { action } from "./ui.js";

const menu = h("nav.menu.card.files", { "aria-label": "Files" });
const content = h("div");
const playbookOf = (file) => /^playbooks\/([^/]+)\//.exec(file)?.[1];

function drawMenu() {
  const { file } = route();
  const current = pathsIn("playbooks").find((path) => stem(path) === playbookOf(file)) ?? file;
  const others = draft.paths.filter((path) => !path.startsWith("playbooks/"));
  const folders = Map.groupBy(others, folderOf);
  fill(menu,
    h("a", { href: "#", "aria-current": !file && "page" }, "Picture"),
    h("h2", "Playbooks"),
    pathsToShow("playbooks").map((path) => fileLink(path, current)),
    editable && h("button.new", { onclick: action(() => newFile("playbook", "playbooks", blankPlaybook())) }, "New playbook"),
    h("h2", "Other files"),
    [...folders].map(([folder, paths]) => {
      const links = paths.map((path) => fileLink(path, current));
      return folder ? h("details", { open: paths.includes(file) }, h("summary", `${folder}/`), h(".menu", links)) : links;
    }));
}

function tabsFor(file) {
  const playbook = playbookOf(file);
  if (!playbook) return file.startsWith("playbooks/") ? playbookTabs : {};
  return {
    Example(form) {
      const [files, all] = [pathsIn(`playbooks/${playbook}`), draft.release?.playbooks[playbook]?.examples];
      const position = all && files.includes(file) ? all.length - files.length + files.indexOf(file) : undefined;
      const owner = pathsIn("playbooks").find((path) => stem(path) === playbook);
      return [h(".row", h("a", { href: hash({ file: owner, tab: "Examples" }) }, `← All examples of ${playbook}`)), exampleForm(form, playbook, position)];
    },
  };
}

function overview() {
  if (!draft.release) return broken();
  return h(".card.stack", h("div", h("h2", "Who calls what"), h("small", "Choose a box to edit it.")), picture(draft.release));
}

onSaved(drawMenu);
start(async (asked) => {
  const address = location.hash;
  const shown = asked.file ? await openEditor(asked.file, tabsFor(asked.file), asked) : overview();
  if (location.hash !== address) return;
  drawMenu();
  if (shown !== content.firstChild) fill(content, shown);
  if (!menu.isConnected) fill($("#page"), h(".sided", menu, content));
});
