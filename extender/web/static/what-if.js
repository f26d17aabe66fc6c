// A forecast for a drain or a loss. It changes nothing.
import { count, h, heading, list, nodeLink, note, podLink, table, workloadLink } from "./dom.js";

const MAX_ROWS = 200;
const title = (state) => `What if ${state.node ?? state.domain} is ${state.if === "lose" ? "lost" : "drained"}?`;
const firstRows = (header, items, toRow) => [
  table(header, items.slice(0, MAX_ROWS).map(toRow)), list([], Math.max(0, items.length - MAX_ROWS)),
];

function result(each) {
  const word = each.readyBefore && !each.readyAfter ? "Goes to zero. " : each.underBudget ? "Under its budget. " : "";
  return each.reason || word ? [h("span", { className: "bad" }, word), each.reason] : "ok";
}

export const whatIf = {
  title,
  questions: (state) => ({ [state.if === "lose" ? "lose" : "drain"]: { node: state.node, key: state.key, domain: state.domain } }),
  render(answers, state) {
    const { scenarios: [scenario], notJudged } = answers.lose ?? answers.drain;
    const stuck = scenario.pods.filter((pod) => pod.outcome !== "moves");
    const pods = [...stuck, ...scenario.pods.filter((pod) => pod.outcome === "moves")];
    return [
      heading(title(state)),
      h("p", { className: scenario.ok ? "good" : "bad" },
        scenario.ok ? `Every pod gets a new place (${count(pods.length, "pod")}).` : `${stuck.length} of ${count(pods.length, "pod")} would not move.`),
      h("p", { className: "muted" }, "A forecast only: this page never changes the cluster."),
      scenario.cures.map((cure) => note("fix", h("b", {}, "Cure: "), cure)),
      h("h2", {}, "Workloads"),
      firstRows(["Workload", "Ready", "Budget", "Result"], scenario.workloads.toSorted((a, b) => !a.reason - !b.reason), (each) =>
        [[`${each.namespace}/`, workloadLink(each.namespace, each.workload)], `${each.readyBefore} → ${each.readyAfter}`, `${each.budget ?? "–"}`, result(each)]),
      h("h2", {}, "Pods"),
      firstRows(["Pod", "Outcome", "Where, or why"], pods, (pod) => [podLink(pod), pod.outcome, [pod.to && nodeLink(pod.to), " ", pod.reason]]),
      notJudged.map((gap) => h("p", { className: "muted" }, gap)),
    ];
  },
};
