// The first screen, and the results of a search.
import { count, cut, h, heading, link, list, nodeLink, podLink, workloadLink } from "./dom.js";
import { grid, isDense } from "./grid.js";

const group = (id, open, title, ...content) => h("details", { id, open }, h("summary", {}, title), content);

// A card that has nothing to show takes no room.
function card(id, title, total, content, hasContent = total > 0) {
  const figure = h("span", { className: total ? "bad" : "good" }, total.toLocaleString("en"));
  return hasContent && h("section", { id, className: "card" }, h("h2", {}, `${title} `, figure), content);
}

const placed = (pod) => [podLink(pod), pod.node && ` on ${pod.node}`];
const named = (each) => [`${each.namespace}/`, workloadLink(each.namespace, each.workload)];

function workloadLine(each) {
  if (each.count === 1) return placed(each.pods[0]);
  return [named(each), `: ${count(each.count, "pod")}`, list(each.pods.map(placed), each.count, { workload: `${each.namespace}/${each.workload}` })];
}

function groups(kind, { items, count: total }, things) {
  const made = items.map((each) =>
    group(`${kind}:${each.id}`, items.length <= 2 && each.count <= 5, [h("b", {}, count(each.count, "pod")), `: ${each.title}`],
      list(each.workloads.items.map(workloadLine), each.workloads.count)));
  return [made, cut(items.length, total, things)];
}

const lines = ({ items, count: total }, toLine) => list(items.map(toLine), total);

export const overview = {
  title: () => "What needs attention",
  questions: ({ key, all }) => ({ summary: { all }, nodes: { key } }),
  render({ summary, nodes }) {
    const { pendingCount, neverMade, atRisk, held, brokenRuleCount, unreadable } = summary;
    const unwell = nodes.nodes.filter((node) => node.state);
    const totals = [
      [pendingCount, count(pendingCount, "pending pod")],
      [neverMade.count, `${count(neverMade.count, "workload")} short of pods`],
      [atRisk?.count, atRisk ? `${count(atRisk.count, "workload")} at risk` : "risks not known yet"],
      [held.count, `${count(held.count, "drain")} held by the guard`],
      [brokenRuleCount, count(brokenRuleCount, "broken rule")],
      [unreadable.count, count(unreadable.count, "unreadable pod")],
    ];
    const risk = (each) => [named(each), h("small", {}, link({ resilience: "1" }, `with the loss of one ${each.keys.join(", or one ")}`))];
    const hold = (each) => [nodeLink(each.node), " waits for the replacement of:", list(each.pods.map(podLink))];
    const squares = grid(nodes, (node) => ({ target: { node: node.name } }));
    return [
      heading("What needs attention"),
      h("p", { className: "counts" }, totals.map(([total, text]) => h("span", { className: total ? "bad" : "muted" }, text))),
      h("p", { className: "actions" },
        link({ resilience: "1" }, "What would go down with a node or zone?"), link({ if: "replace" }, "What if every node is upgraded?")),
      h("div", { className: "cards" },
        card("pending", "Pending", pendingCount, groups("cause", summary.pending, "causes")),
        card("never-made", "Never made", neverMade.count, lines(neverMade, (each) => [named(each), h("small", {}, each.text)])),
        atRisk && card("at-risk", "At risk", atRisk.count, lines(atRisk, risk)),
        card("held", "Drains that the guard is holding", held.count, lines(held, hold)),
        card("violations", "Broken rules", brokenRuleCount, groups("rule", summary.violations, "rules"), summary.violations.count > 0),
        card("unreadable", "Unreadable rules", unreadable.count, lines(unreadable, (each) => [podLink(each.pod), h("small", {}, each.problems[0])])),
        isDense(nodes) && card("unwell", "Nodes out of service", unwell.length, list(unwell.map((node) => [nodeLink(node.name), `: ${node.state}`])))),
      group("all-nodes", !isDense(nodes), h("h2", {}, count(nodes.nodes.length, "node")), squares),
    ];
  },
};

export const search = {
  title: ({ q }) => `Search: ${q}`,
  questions: ({ q, all }) => ({ search: { q, all } }),
  render({ search: found }, { q }) {
    const section = (title, listing, toLine) =>
      listing.count > 0 && h("section", { id: title, className: "card" }, h("h2", {}, `${title} (${listing.count.toLocaleString("en")})`), lines(listing, toLine));
    const labelLink = (label) => {
      const [key, domain] = label.split(/=(.*)/s);
      return link({ key, domain }, label);
    };
    const sections = [
      section("Pods", found.pods, (pod) => [podLink(pod), h("small", {}, pod.state, pod.node && ` on ${pod.node}`)]),
      section("Workloads", found.workloads, (workload) => [link({ workload }, workload), found.neverMade[workload] && h("small", {}, found.neverMade[workload])]),
      section("Nodes", found.nodes, nodeLink),
      section("Node labels", found.labels, labelLink),
    ];
    return [
      heading(`Search: ${q}`),
      sections.some(Boolean) ? h("div", { className: "cards" }, sections) : h("p", {}, "No pod, workload or node has that in its name."),
    ];
  },
};
