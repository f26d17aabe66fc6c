// A forecast for a drain, a loss or an upgrade. It changes nothing. The server words every sentence.
import { count, cures, first, h, heading, href, labelled, link, list, podLink, table, workloadLink } from "./dom.js";
import { timeline } from "./timeline.js";

const MAX_ROWS = 200;
const FEW = 6;
const DONE = { drain: "drained", lose: "lost", replace: "upgraded" };
const STYLES = { ok: "good", "not ok": "bad", unknown: "unsure" };
const PROVIDERS = ["eks", "gke", "aks", "karpenter", "kured", "generic"];
const action = (state) => (Object.hasOwn(DONE, state.if) ? state.if : "drain");
const title = (state) => `What if ${state.node ?? state.domain ?? "every node"} is ${DONE[action(state)]}${state.deleted ? " and deleted" : ""}?`;

function firstRows(header, items, things, toRow) {
  const [shown, more] = first(items, MAX_ROWS, things);
  return items.length > 0 && [table(header, shown.map(toRow)), more];
}

function workloads({ scenario, down, budgets }) {
  const all = scenario.workloads.map((workload, index) => ({ ...workload, down: down[index], wants: budgets[index] }));
  const header = ["Workload", "Ready", "Lowest", "Evictions", "Budget", "Result", "Down", "Who notices"];
  const rows = (some) => firstRows(header, some, "workloads", (workload) => [
    [`${workload.namespace}/`, workloadLink(workload.namespace, workload.workload)],
    `${workload.readyBefore} → ${workload.readyAfter}`,
    workload.readyLowest,
    workload.evictions,
    workload.wants,
    h("span", { className: STYLES[workload.verdict] }, workload.state),
    workload.down,
    workload.outage ? workload.exposure : "-",
  ]);
  const isNotable = (workload) => all.length <= FEW || workload.verdict !== "ok" || workload.readyLowest === 0;
  const rest = all.filter((workload) => !isNotable(workload));
  return [
    rows(all.filter(isNotable)),
    rest.length > 0 && h("details", { id: "fine" }, h("summary", {}, `${count(rest.length, "workload")} ok`), rows(rest)),
  ];
}

function choices(state, { provider, guarded }) {
  const go = (change) => (location.hash = href({ ...state, ...change }));
  const options = [...new Set([provider, ...PROVIDERS])].map((name) => h("option", { value: name, selected: name === provider }, name));
  const isInstalled = guarded && !state.guard;
  const guard = h("input", { id: "guard", type: "checkbox", checked: guarded, disabled: isInstalled, onchange: () => go({ guard: guarded ? null : "1" }) });
  return h("p", { className: "actions" },
    provider && h("label", {}, "Provider ", h("select", { id: "provider", onchange: ({ target }) => go({ provider: target.value }) }, options)),
    h("label", {}, guard, isInstalled ? " With the guard, which is installed" : " With the guard"));
}

function pods(all) {
  const ordered = all.toSorted((a, b) => (a.outcome === "moves") - (b.outcome === "moves"));
  return h("details", { id: "pods", open: all.length <= FEW },
    h("summary", {}, count(all.length, "pod")),
    firstRows(["Pod", "Outcome", "Where, or why"], ordered, "pods", (pod) => [podLink(pod), pod.outcome, [pod.to, " ", pod.reason]]));
}

export const whatIf = {
  title,
  questions: ({ node, key, domain, deleted, provider, guard, ...state }) => ({ [action(state)]: { node, key, domain, deleted, provider, guard } }),
  isForecast: true,
  render(answers, state) {
    const answer = answers[action(state)];
    const { scenario } = answer;
    const otherLoss = link({ ...state, deleted: state.deleted ? null : "1" },
      state.deleted ? "What if the Node objects stay?" : "What if the cloud also deletes the Node objects?");
    const [causes, moreCauses] = first(answer.causes, 40, "causes");
    return [
      heading(title(state)),
      h("p", { id: "verdict", className: STYLES[scenario.verdict] }, answer.headline),
      answer.sticks.length > 0 && h("div", { id: "sticks", className: "note broken" }, list(answer.sticks)),
      h("p", { id: "summary" }, answer.summary),
      labelled("Unknown", scenario.unknown),
      action(state) === "lose" ? h("p", {}, otherLoss) : choices(state, scenario),
      scenario.steps.length > 0 && timeline(`${title(state)} ${answer.headline}`, scenario),
      workloads(answer),
      h("div", { id: "causes" }, list(causes), moreCauses),
      labelled("Note", answer.notes),
      h("div", { id: "cures" }, cures(scenario.remedies, scenario.noCure)),
      labelled("Hint", [scenario.lacksTrust].filter(Boolean)),
      scenario.pods.length > 0 && pods(scenario.pods),
      [...answer.notJudged, "A forecast only: this page never changes the cluster."].map((gap) => h("p", { className: "muted" }, gap)),
    ];
  },
};
