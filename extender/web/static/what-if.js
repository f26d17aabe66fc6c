// A forecast for a drain, a loss or an upgrade. It changes nothing.
import { count, cure, cut, h, heading, link, note, podLink, table, workloadLink } from "./dom.js";
import { readyByStep } from "./plot.js";

const MAX_ROWS = 200;
const FEW = 6;
const DONE = { drain: "drained", lose: "lost", replace: "upgraded" };
const STYLES = { ok: "good", "not ok": "bad", unknown: "unsure" };
const action = (state) => (state.if in DONE ? state.if : "drain");
const title = (state) => `What if ${state.node ?? state.domain ?? "every node"} is ${DONE[action(state)]}${state.deleted ? " and deleted" : ""}?`;

function firstRows(header, items, things, toRow) {
  return items.length > 0 && [table(header, items.slice(0, MAX_ROWS).map(toRow)), cut(MAX_ROWS, items.length, things)];
}

function verdict(scenario) {
  const failing = scenario.workloads.filter((each) => each.verdict === "not ok").length;
  if (scenario.verdict === "unknown") return "Unknown: the answer rests on something that is not known.";
  if (scenario.ok) return `Ok: every pod gets a new place (${count(scenario.pods.length, "pod")}).`;
  const stuck = scenario.stuckAt ? ` It sticks at ${scenario.stuckAt}.` : "";
  const luck = scenario.decidedByTie ? " With luck it is ok: ties and races decide it." : "";
  return `Not ok for ${failing} of ${count(scenario.workloads.length, "workload")}.${stuck}${luck}`;
}

function workloadRow(each) {
  const budgets = each.budgets.map((budget) => `${budget.name}: ${budget.wants}`).join(", ");
  const remarks = [each.reason, ...each.spreadLost.map((lost) => `It loses its spread: ${lost}`), ...each.notes];
  return [
    [`${each.namespace}/`, workloadLink(each.namespace, each.workload)],
    `${each.readyBefore} → ${each.readyAfter}`,
    each.readyLowest,
    each.evictions,
    budgets || "–",
    [h("span", { className: STYLES[each.verdict] }, each.outage ? "outage" : each.verdict), remarks.map((text) => text && h("small", {}, text))],
  ];
}

function workloads(all) {
  const header = ["Workload", "Ready", "Lowest", "Evictions", "Budget", "Result"];
  const isNotable = (each) => all.length <= FEW || each.verdict !== "ok" || each.readyLowest === 0 || each.spreadLost.length > 0;
  const notable = all.filter(isNotable).toSorted((a, b) => (a.verdict === "ok") - (b.verdict === "ok"));
  const rest = all.filter((each) => !isNotable(each));
  return [
    firstRows(header, notable, "workloads", workloadRow),
    rest.length > 0 && h("details", { id: "fine" }, h("summary", {}, `${count(rest.length, "workload")} ok`), firstRows(header, rest, "workloads", workloadRow)),
  ];
}

function pods(all) {
  const ordered = all.toSorted((a, b) => (a.outcome === "moves") - (b.outcome === "moves"));
  return h("details", { id: "pods", open: all.length <= 4 * FEW },
    h("summary", {}, count(all.length, "pod")),
    firstRows(["Pod", "Outcome", "Where, or why"], ordered, "pods", (pod) => [podLink(pod), pod.outcome, [pod.to, " ", pod.reason]]));
}

export const whatIf = {
  title,
  questions: (state) => ({ [action(state)]: { node: state.node, key: state.key, domain: state.domain, deleted: state.deleted } }),
  isForecast: true,
  render(answers, state) {
    const { scenarios: [scenario], notJudged } = answers[action(state)];
    const before = scenario.workloads.reduce((total, each) => total + each.readyBefore, 0);
    const otherLoss = link({ ...state, deleted: state.deleted ? null : "1" },
      state.deleted ? "What if the Node objects stay?" : "What if the cloud also deletes the Node objects?");
    return [
      heading(title(state)),
      h("p", { id: "verdict", className: STYLES[scenario.verdict] }, verdict(scenario)),
      h("p", { className: "muted" }, "A forecast only: this page never changes the cluster. ", action(state) === "lose" && otherLoss),
      scenario.unknown.map((doubt) => note("", h("b", {}, "Unknown: "), doubt)),
      scenario.remedies.map(cure),
      scenario.steps.length > 0 && readyByStep(before, scenario.steps),
      workloads(scenario.workloads),
      scenario.pods.length > 0 && pods(scenario.pods),
      notJudged.map((gap) => h("p", { className: "muted" }, gap)),
    ];
  },
};
