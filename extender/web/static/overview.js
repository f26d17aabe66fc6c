// The first screen, and the results of a search.
import { count, h, heading, link, list, nodeLink, podLink } from "./dom.js";
import { grid } from "./grid.js";

function group(id, open, title, ...content) {
  return h("details", { id, open }, h("summary", {}, title), content);
}

function card(id, title, total, groups) {
  return h("section", { id, className: "card" },
    h("h2", {}, `${title} `, h("span", { className: total ? "bad" : "good" }, total.toLocaleString("en"))),
    total ? groups : h("p", { className: "muted" }, "None"));
}

const few = (groups, each) => groups.length <= 2 && each.count <= 5;
const placed = (pod) => [podLink(pod), pod.node && ` on ${pod.node}`];

export const overview = {
  title: () => "Cluster",
  questions: ({ key }) => ({ summary: {}, nodes: { key } }),
  render({ summary, nodes }) {
    const { pending, violations } = summary;
    const causes = pending.map((each) =>
      group(`cause:${each.cause}`, few(pending, each), [h("b", {}, count(each.count, "pod")), `: ${each.cause}`],
        list(each.pods.map(podLink), each.count)));
    const rules = violations.map((each) =>
      group(`rule:${each.rule}`, few(violations, each), [h("b", {}, count(each.count, "pod")), `: ${each.rule}`],
        list(each.pods.map(placed), each.count)));
    const unreadable = list(
      summary.unreadable.map((each) => [podLink(each.pod), h("small", {}, each.problems[0])]), summary.unreadableCount);
    const totals = [
      [summary.pendingCount, "pending pod"], [summary.violationCount, "broken rule"], [summary.unreadableCount, "unreadable pod"],
    ];
    return [
      heading(count(nodes.nodes.length, "node")),
      h("p", { className: "counts" }, totals.map(([total, thing]) => h("span", { className: total ? "bad" : "muted" }, count(total, thing)))),
      h("div", { className: "cards" },
        card("pending", "Pending", summary.pendingCount, causes),
        card("violations", "Broken rules", summary.violationCount, rules),
        card("unreadable", "Unreadable rules", summary.unreadableCount, unreadable)),
      h("h2", {}, "Nodes"),
      grid(nodes, (node) => ({ target: { node: node.name } })),
    ];
  },
};

export const search = {
  title: ({ q }) => `Search: ${q}`,
  questions: ({ q }) => ({ search: { q } }),
  render({ search: found }, { q }) {
    const section = (title, { count: total, names }, toLink) =>
      total > 0 && h("section", { className: "card" }, h("h2", {}, `${title} (${total.toLocaleString("en")})`), list(names.map(toLink), total));
    const sections = [
      section("Pods", found.pods, (pod) => link({ pod }, pod)),
      section("Workloads", found.workloads, (workload) => link({ workload }, workload)),
      section("Nodes", found.nodes, nodeLink),
    ];
    return [
      heading(`Search: ${q}`),
      sections.some(Boolean) ? h("div", { className: "cards" }, sections) : h("p", {}, "No pod, workload or node has that in its name."),
    ];
  },
};
