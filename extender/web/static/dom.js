// Everything from the cluster reaches the page as a text node, never as markup.
const present = (children) => children.flat(Infinity).filter((child) => child || child === 0);

export function h(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  for (const child of present(children)) made.append(child);
  return made;
}

export const address = () => Object.fromEntries(new URLSearchParams(location.hash.slice(1)));

// The grouping of nodes is kept from view to view.
export function href(state) {
  const entries = Object.entries({ key: address().key, ...state }).filter(([, value]) => value != null);
  return `#${new URLSearchParams(entries)}`;
}

export const link = (state, ...text) => h("a", { href: href(state) }, ...text);
export const count = (number, thing) => `${number.toLocaleString("en")} ${thing}${number === 1 ? "" : "s"}`;
export const podName = (pod) => `${pod.namespace}/${pod.name}`;
export const podLink = (pod) => link({ pod: podName(pod) }, podName(pod));
export const nodeLink = (name) => link({ node: name }, name);
export const heading = (...text) => h("h1", { tabIndex: -1 }, ...text);
export const note = (kind, ...text) => h("p", { className: `note ${kind}` }, ...text);
export const domainName = (domain) => (domain === null ? "Without this label" : domain || '""');

export function workloadLink(namespace, workload) {
  return workload.startsWith("Pod/") ? "no controller" : link({ workload: `${namespace}/${workload}` }, workload);
}

export function list(items, total = items.length) {
  const rest = total > items.length && h("small", {}, `and ${(total - items.length).toLocaleString("en")} more`);
  return h("ul", {}, present([items.map((item) => h("li", {}, item)), rest && h("li", {}, rest)]));
}

// On a phone each row becomes a block, in which every cell shows its column's name.
export function table(header, rows) {
  const cell = (content, column) => {
    const made = h("td", {}, h("div", {}, content));
    made.dataset.label = header[column];
    return made;
  };
  return h("table", { role: "table" },
    h("thead", {}, h("tr", {}, header.map((name) => h("th", { scope: "col" }, name)))),
    h("tbody", {}, rows.map((cells) => h("tr", { role: "row" }, cells.map(cell)))));
}

export function cut(shown, total, things) {
  return total > shown && h("p", { className: "muted" }, `The first ${shown} of ${total.toLocaleString("en")} ${things} are shown.`);
}

export function duration(seconds) {
  if (seconds < 120) return `${seconds} s`;
  const minutes = Math.round(seconds / 60);
  return minutes < 120 ? `${minutes} min` : `${Math.floor(minutes / 60)} h ${minutes % 60} min`;
}

export const commandLines = (commands) => commands.filter(Boolean).map((command) => h("pre", {}, command));

// The remedies of one list are alternatives. The steps of one remedy are all needed.
export function cure(remedy, position = 0) {
  const step = ({ text, command }) => h("li", {}, text, commandLines([command]));
  const content = remedy.steps.length > 1 ? h("ol", {}, remedy.steps.map(step)) : [remedy.text, commandLines(remedy.commands)];
  return h("div", { className: "note fix" }, h("b", {}, position ? "Or: " : "Cure: "), content);
}

export const whatIfLinks = (place, words) =>
  h("p", { className: "actions" },
    link({ if: "drain", ...place }, `What if ${words} is drained?`),
    link({ if: "lose", ...place }, `What if ${words} is lost?`),
    link({ if: "replace", ...place }, `What if ${words} is upgraded?`));
