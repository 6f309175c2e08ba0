// Who calls which playbook, flow and tool, in columns by distance from the start.

import { h, svg } from "./dom.js";
import { draft, hash, namesIn, pathsIn, stem } from "./draft.js";

const [WIDTH, HEIGHT, ACROSS, DOWN, MARGIN] = [164, 46, 236, 68, 24];
const NOUNS = { playbooks: "Playbook", flows: "Flow", tools: "Tool", webhooks: "Webhook" };
const parts = (node) => [node.slice(0, node.indexOf("/")), node.slice(node.indexOf("/") + 1)];

export function picture({ agent, calls, tools }) {
  const start = `${namesIn("playbooks").includes(agent.start) ? "playbooks" : "flows"}/${agent.start}`;
  const columns = layers(start, calls, [...Object.keys(tools).map((name) => `tools/${name}`), ...namesIn("webhooks").map((name) => `webhooks/${name}`)]);
  const tallest = Math.max(...columns.map((column) => column.length));
  const at = new Map(columns.flatMap((column, across) =>
    column.map((node, down) => [node, { x: MARGIN + across * ACROSS, y: MARGIN + (down + Math.floor((tallest - column.length) / 2)) * DOWN }])));
  const edges = calls.filter((pair) => pair.every((node) => at.has(node))).map(([from, to]) =>
    ({ from, to, line: svg("path.edge", { d: curve(at.get(from), at.get(to)), "marker-end": "url(#arrow)" }, svg("title", `${parts(from)[1]} calls ${parts(to)[1]}`)) }));
  const light = (node) => () => edges.forEach(({ from, to, line }) => line.classList.toggle("lit", node === from || node === to));
  const boxes = [...at].map(([node, { x, y }]) => {
    const [folder, name] = parts(node);
    const writes = folder === "tools" && Object.values(tools[name]).includes("write");
    const kind = `${NOUNS[folder]}${node === start ? " · start" : writes ? " · writes" : ""}`;
    const file = pathsIn(folder).find((path) => stem(path) === name);
    const events = { onpointerenter: light(node), onpointerleave: light(), onfocusin: light(node), onfocusout: light() };
    return svg(`a.node.${folder}`, { href: hash({ file }), transform: `translate(${x} ${y})`, "aria-label": `${kind}: ${name}`, ...events },
      svg("title", name),
      svg("rect", { width: WIDTH, height: HEIGHT, rx: 8 }),
      svg("text.kind", { x: 12, y: 17 }, kind),
      svg("text", { x: 12, y: 35 }, name.length > 19 ? `${name.slice(0, 18)}…` : name));
  });
  const [width, height] = [2 * MARGIN + (columns.length - 1) * ACROSS + WIDTH, 2 * MARGIN + (tallest - 1) * DOWN + HEIGHT];
  const arrow = svg("marker", { id: "arrow", viewBox: "0 0 8 8", refX: 8, refY: 4, markerWidth: 6, markerHeight: 6, orient: "auto" }, svg("path", { d: "M0 0L8 4L0 8z" }));
  return h(".scroll", svg("svg.picture", { width, height, role: "group", "aria-label": `What ${draft.release.agent.name} calls` }, arrow, edges.map(({ line }) => line), boxes));
}

/** What no conversation can reach comes under the start, and whatever calls nothing outside comes last. */
function layers(start, calls, leaves) {
  const left = new Set(["playbooks", "flows"].flatMap((folder) => namesIn(folder).map((name) => `${folder}/${name}`)));
  const columns = [];
  for (let column = [start]; column.length > 0;) {
    column.forEach((node) => left.delete(node));
    columns.push(column);
    column = [...new Set(column.flatMap((node) => calls.filter(([from, to]) => from === node && left.has(to)).map(([, to]) => to)))];
  }
  columns[0].push(...left);
  const height = new Map(columns.flatMap((column) => column.map((node, down) => [node, down - (column.length - 1) / 2])));
  const pull = (leaf) => {
    const callers = calls.filter(([, to]) => to === leaf).map(([from]) => height.get(from));
    return callers.length ? callers.reduce((sum, each) => sum + each) / callers.length : height.size;
  };
  return leaves.length ? [...columns, leaves.sort((one, other) => pull(one) - pull(other))] : columns;
}

function curve(from, to) {
  const [x1, y1, y2] = [from.x + WIDTH, from.y + HEIGHT / 2, to.y + HEIGHT / 2];
  if (to.x === from.x) return `M${x1} ${y1 + 6}C${x1 + 36} ${y1 + 6} ${x1 + 36} ${y2 - 6} ${x1} ${y2 - 6}`;
  const way = Math.sign(to.x - from.x);
  const [start, end] = way > 0 ? [[x1, y1], [to.x, y2]] : [[from.x, y1 + 12], [to.x + WIDTH, y2 + 12]];
  if (Math.abs(to.x - from.x) === ACROSS) return `M${start}${bend(...start, ...end)}`;
  // A longer line runs between the rows, since behind a box it would seem to end there.
  const [lane, gap] = [y1 + (y2 > y1 ? DOWN : -DOWN) / 2, way * (ACROSS - WIDTH)];
  return `M${start}${bend(...start, start[0] + gap, lane)}H${end[0] - gap}${bend(end[0] - gap, lane, ...end)}`;
}

const bend = (x1, y1, x2, y2) => `C${(x1 + x2) / 2} ${y1} ${(x1 + x2) / 2} ${y2} ${x2} ${y2}`;
