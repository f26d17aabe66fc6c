// The nodes, grouped by a label. The grid is one Tab stop, and the arrow keys move within it.
import { address, count, domainName, h, href, link } from "./dom.js";

const DENSE_FROM = 120;
const MAX_GROUPS = 200;
const MARKS = { unreachable: "?", "not ready": "!", cordoned: "C", "being removed": "R" };
const STEPS = { ArrowRight: 1, ArrowDown: 1, ArrowLeft: -1, ArrowUp: -1, PageDown: 100, PageUp: -100, Home: -1e9, End: 1e9 };

export const isDense = (cluster) => cluster.nodes.length >= DENSE_FROM;
export const legend = (entries) =>
  h("p", { className: "legend muted" }, entries.map(([style, mark, words]) => h("span", {}, h("span", { className: `node ${style}` }, mark), words, " ")));

function moveFocus(event) {
  if (!(event.key in STEPS)) return;
  const stops = [...event.currentTarget.querySelectorAll("a")];
  const next = stops[Math.max(0, Math.min(stops.length - 1, stops.indexOf(event.target) + STEPS[event.key]))];
  event.preventDefault();
  event.target.tabIndex = -1;
  next.tabIndex = 0;
  next.focus();
}

export function keyChooser({ keys, key }) {
  const options = (keys.includes(key) ? keys : [key, ...keys]).map((each) =>
    h("option", { value: each, selected: each === key }, each));
  const onchange = ({ target }) => (location.hash = href({ ...address(), key: target.value }));
  return h("label", {}, "Group nodes by ", h("select", { id: "key", onchange }, options));
}

// `describe` gives a node's style, mark, words and the view that it leads to.
export function grid(cluster, describe, chosen) {
  const dense = isDense(cluster);
  const groups = new Map();
  const merged = new Set(cluster.nodes.map((node) => node.domain)).size > MAX_GROUPS;
  for (const node of cluster.nodes) {
    const { style = "", mark = MARKS[node.state] ?? "", words = count(node.pods, "pod"), target } = describe(node);
    const title = `${node.name}: ${words}${node.state && `, ${node.state}`}`;
    const made = h("a", { className: `node ${style} ${node.state && "unwell"}`, href: href(target), title, ariaLabel: title, tabIndex: -1 },
      dense ? mark : `${node.name}${mark && " · "}${mark}`);
    made.dataset.name = node.name;
    if (node.name === chosen) made.ariaCurrent = "true";
    const domain = merged ? null : node.domain;
    if (!groups.has(domain)) groups.set(domain, []);
    groups.get(domain).push(made);
  }
  const title = (domain) =>
    domain === null
      ? (cluster.key && !merged ? domainName(domain) : "All nodes")
      : Object.assign(link({ key: cluster.key, domain }, domainName(domain)), { tabIndex: -1 });
  const sections = [...groups]
    .sort(([a], [b]) => (a === null) - (b === null) || (a ?? "").localeCompare(b ?? "", "en", { numeric: true }))
    .map(([domain, nodes]) =>
      h("section", {},
        h("h3", {}, title(domain), h("span", { className: "muted" }, ` (${nodes.length})`)),
        h("div", { className: "nodes" }, nodes)));
  const domains = h("div", { id: "domains", className: dense ? "dense" : "", onkeydown: moveFocus }, sections);
  const stop = domains.querySelector("[aria-current]") ?? domains.querySelector(".node");
  if (stop) stop.tabIndex = 0;
  const states = Object.entries(MARKS).filter(([state]) => cluster.nodes.some((node) => node.state === state && !describe(node).mark));
  return [h("p", {}, keyChooser(cluster)), [legend(states.map(([state, mark]) => ["unwell", mark, state])), domains]];
}
