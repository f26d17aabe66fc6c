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

// A list that is cut short leads on to the rest: to `whole`, or else to this view with all of it.
export const more = (text, whole) => (whole || !address().all ? link(whole ?? { ...address(), all: "1" }, text) : `${text}: search finds them`);

export function list(items, total = items.length, whole = undefined) {
  const rest = total > items.length && h("small", {}, more(`and ${(total - items.length).toLocaleString("en")} more`, whole));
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

export const cut = (shown, total, things) => total > shown && h("p", { className: "muted" }, more(`${(total - shown).toLocaleString("en")} more ${things}`));

// The items to show, and the way on to the others.
export function first(items, most, things) {
  const shown = address().all ? items : items.slice(0, most);
  return [shown, cut(shown.length, items.length, things)];
}

export const labelled = (label, texts) => texts.map((text) => note("", h("b", {}, `${label}: `), text));
export const commandLines = (commands) => commands.filter(Boolean).map((command) => h("pre", {}, command));

// The remedies are alternatives. The steps of one remedy are all needed.
export function cures(remedies, noCure) {
  const step = ({ text, command }) => h("li", {}, text, commandLines([command]));
  const made = remedies.map((remedy, position) =>
    h("div", { className: "note fix" }, h("b", {}, position ? "Or: " : "Cure: "), remedy.heading,
      remedy.steps.length > 1 ? h("ol", {}, remedy.steps.map(step)) : commandLines(remedy.commands)));
  return [made, labelled("No cure", noCure)];
}

export const whatIfLinks = (place, words) =>
  h("p", { className: "actions" },
    link({ if: "drain", ...place }, `What if ${words} is drained?`),
    link({ if: "lose", ...place }, `What if ${words} is lost?`),
    link({ if: "replace", ...place }, `What if ${words} is upgraded?`));
