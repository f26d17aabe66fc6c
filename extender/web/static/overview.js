// The first screen, and the results of a search.
import { count, cut, h, heading, link, list, nodeLink, podLink, workloadLink } from "./dom.js";
import { grid } from "./grid.js";

function group(id, open, title, ...content) {
  return h("details", { id, open }, h("summary", {}, title), content);
}

function card(id, title, total, content, hasContent = total > 0) {
  return h("section", { id, className: "card" },
    h("h2", {}, `${title} `, h("span", { className: total ? "bad" : "good" }, total.toLocaleString("en"))),
    hasContent ? content : h("p", { className: "muted" }, "None"));
}

const placed = (pod) => [podLink(pod), pod.node && ` on ${pod.node}`];

function workloadLine(each) {
  if (each.count === 1) return placed(each.pods[0]);
  return [`${each.namespace}/`, workloadLink(each.namespace, each.workload), `: ${count(each.count, "pod")}`, list(each.pods.map(placed), each.count)];
}

function groups(kind, all, total, things) {
  const made = all.map((each) =>
    group(`${kind}:${each.title}`, all.length <= 2 && each.count <= 5, [h("b", {}, count(each.count, "pod")), `: ${each.title}`],
      list(each.workloads.map(workloadLine)), cut(each.workloads.length, each.workloadCount, "workloads")));
  return [made, cut(all.length, total, things)];
}

export const overview = {
  title: () => "Cluster",
  questions: ({ key }) => ({ summary: {}, nodes: { key } }),
  render({ summary, nodes }) {
    const causes = groups("cause", summary.pending, summary.causeCount, "causes");
    const rules = groups("rule", summary.violations, summary.ruleCount, "rules");
    const unreadable = list(
      summary.unreadable.map((each) => [podLink(each.pod), h("small", {}, each.problems[0])]), summary.unreadableCount);
    const totals = [
      [summary.pendingCount, "pending pod"], [summary.brokenRuleCount, "broken rule"], [summary.unreadableCount, "unreadable pod"],
    ];
    return [
      heading(count(nodes.nodes.length, "node")),
      h("p", { className: "counts" }, totals.map(([total, thing]) => h("span", { className: total ? "bad" : "muted" }, count(total, thing)))),
      h("p", { className: "actions" },
        link({ resilience: "1" }, "What would go down with a node or zone?"), link({ if: "replace" }, "What if every node is upgraded?")),
      h("div", { className: "cards" },
        card("pending", "Pending", summary.pendingCount, causes),
        card("violations", "Broken rules", summary.brokenRuleCount, rules, summary.ruleCount > 0),
        card("unreadable", "Unreadable rules", summary.unreadableCount, unreadable)),
      h("h2", {}, "Nodes"),
      grid(nodes, (node) => ({ mark: node.state && "!", target: { node: node.name } })),
    ];
  },
};

export const search = {
  title: ({ q }) => `Search: ${q}`,
  questions: ({ q, all }) => ({ search: { q, all } }),
  render({ search: found }, { q, all }) {
    const more = (shown, total) => total > shown && (all ? cut(shown, total, "matches") : link({ q, all: "1" }, `Show ${total - shown} more`));
    const section = (title, { count: total, names }, toLink) =>
      total > 0 && h("section", { className: "card" }, h("h2", {}, `${title} (${total.toLocaleString("en")})`), list(names.map(toLink)), more(names.length, total));
    const labelLink = (label) => {
      const [key, domain] = label.split(/=(.*)/s);
      return link({ key, domain }, label);
    };
    const sections = [
      section("Pods", { ...found.pods, names: found.pods.pods }, (pod) => [podLink(pod), h("small", {}, pod.state, pod.node && ` on ${pod.node}`)]),
      section("Workloads", found.workloads, (workload) => link({ workload }, workload)),
      section("Nodes", found.nodes, nodeLink),
      section("Node labels", found.labels, labelLink),
    ];
    return [
      heading(`Search: ${q}`),
      sections.some(Boolean) ? h("div", { className: "cards" }, sections) : h("p", {}, "No pod, workload or node has that in its name."),
    ];
  },
};
