// A forecast for a drain, a loss or an upgrade. It changes nothing.
import { count, cure, cut, duration, h, heading, href, link, note, podLink, table, workloadLink } from "./dom.js";
import { timeline } from "./timeline.js";

const MAX_ROWS = 200;
const FEW = 6;
const DONE = { drain: "drained", lose: "lost", replace: "upgraded" };
const STYLES = { ok: "good", "not ok": "bad", unknown: "unsure" };
const PROVIDERS = ["eks", "gke", "aks", "karpenter", "kured", "generic"];
const WIDEST_FIRST = ["cluster", "outside", "pods", "nobody"];
const action = (state) => (Object.hasOwn(DONE, state.if) ? state.if : "drain");
const title = (state) => `What if ${state.node ?? state.domain ?? "every node"} is ${DONE[action(state)]}${state.deleted ? " and deleted" : ""}?`;

function firstRows(header, items, things, toRow) {
  return items.length > 0 && [table(header, items.slice(0, MAX_ROWS).map(toRow)), cut(MAX_ROWS, items.length, things)];
}

function verdict(scenario) {
  if (scenario.verdict === "unknown") return "Unknown: the answer rests on something that is not known.";
  if (scenario.ok) return `Ok: every pod gets a new place (${count(scenario.pods.length, "pod")}), in about ${duration(scenario.seconds)}.`;
  const failing = scenario.workloads.filter((workload) => workload.verdict === "not ok").length;
  const done = scenario.steps.filter((step) => step.state !== "stuck").flatMap((step) => step.nodes).length;
  return [
    `Not ok for ${failing} of ${count(scenario.workloads.length, "workload")}. ${scenario.summary}`,
    scenario.stuckAt && ` It sticks at ${scenario.stuckAt}, after ${done} of ${count(scenario.nodes.length, "node")}.`,
    scenario.decidedByTie && " With luck it goes better: ties and races decide it.",
    scenario.decidedByTiming && ` Timing decides it: it fails when ${scenario.timing}.`,
  ];
}

function workloadRow(workload, blockers) {
  const budgets = workload.budgets.map((budget) => `${budget.name}: ${budget.wants}`).join(", ");
  const remarks = [workload.reason, ...workload.spreadLost.map((lost) => `It loses its spread: ${lost}`), ...workload.notes];
  const own = blockers.find((blocker) => blocker.namespace === workload.namespace && blocker.workload === workload.workload);
  return [
    [`${workload.namespace}/`, workloadLink(workload.namespace, workload.workload)],
    `${workload.readyBefore} → ${workload.readyAfter}`,
    workload.readyLowest,
    workload.evictions,
    budgets || "–",
    [h("span", { className: STYLES[workload.verdict] }, workload.state), remarks.map((text) => text && h("small", {}, text)), own?.cure && cure(own.cure)],
  ];
}

// Outages come first, the widest of them first.
function rank(workload) {
  if (workload.outage) return WIDEST_FIRST.indexOf(workload.exposure);
  return WIDEST_FIRST.length + ["not ok", "unknown", "ok"].indexOf(workload.verdict);
}

function workloads(all, blockers) {
  const header = ["Workload", "Ready", "Lowest", "Evictions", "Budget", "Result"];
  const isNotable = (workload) => all.length <= FEW || workload.verdict !== "ok" || workload.readyLowest === 0 || workload.spreadLost.length > 0;
  const rows = (some) => firstRows(header, some, "workloads", (workload) => workloadRow(workload, blockers));
  const rest = all.filter((workload) => !isNotable(workload));
  return [
    rows(all.filter(isNotable)),
    rest.length > 0 && h("details", { id: "fine" }, h("summary", {}, `${count(rest.length, "workload")} ok`), rows(rest)),
  ];
}

function providerChooser(state, played) {
  const options = [...new Set([played, ...PROVIDERS])].map((name) => h("option", { value: name, selected: name === played }, name));
  const onchange = ({ target }) => (location.hash = href({ ...state, provider: target.value }));
  return h("p", {}, h("label", {}, "Provider ", h("select", { id: "provider", onchange }, options)));
}

function pods(all) {
  const ordered = all.toSorted((a, b) => (a.outcome === "moves") - (b.outcome === "moves"));
  return h("details", { id: "pods", open: all.length <= 4 * FEW },
    h("summary", {}, count(all.length, "pod")),
    firstRows(["Pod", "Outcome", "Where, or why"], ordered, "pods", (pod) => [podLink(pod), pod.outcome, [pod.to, " ", pod.reason]]));
}

export const whatIf = {
  title,
  questions: (state) => ({ [action(state)]: { node: state.node, key: state.key, domain: state.domain, deleted: state.deleted, provider: state.provider } }),
  isForecast: true,
  render(answers, state) {
    const { scenarios: [scenario], notJudged } = answers[action(state)];
    const worstFirst = scenario.workloads.toSorted((a, b) => rank(a) - rank(b));
    const otherLoss = link({ ...state, deleted: state.deleted ? null : "1" },
      state.deleted ? "What if the Node objects stay?" : "What if the cloud also deletes the Node objects?");
    return [
      heading(title(state)),
      h("p", { id: "verdict", className: STYLES[scenario.verdict] }, verdict(scenario)),
      h("p", { className: "muted" }, "A forecast only: this page never changes the cluster. ", action(state) === "lose" && otherLoss),
      scenario.unknown.map((doubt) => note("", h("b", {}, "Unknown: "), doubt)),
      scenario.provider && providerChooser(state, scenario.provider),
      scenario.provider && scenario.steps.length > 0 && timeline(scenario.steps, worstFirst),
      workloads(worstFirst, scenario.blockers),
      scenario.noCure.map((why) => note("", h("b", {}, "No cure: "), why)),
      scenario.remedies.length > 0 && h("details", { id: "cures" }, h("summary", {}, "Cures for all of it"), scenario.remedies.map(cure)),
      scenario.pods.length > 0 && pods(scenario.pods),
      notJudged.map((gap) => h("p", { className: "muted" }, gap)),
    ];
  },
};
