// Workloads by failure domain, the worst first. Each cell leads to its forecast.
import { address, cures, first, h, heading, labelled, link, more, table, workloadLink } from "./dom.js";

const HOST = "kubernetes.io/hostname";

function cell(found) {
  if (!found) return h("span", { className: "muted" }, "no pod there");
  const { failure, recovers } = found;
  const place = failure.key === HOST ? { node: failure.domain } : { key: failure.key, domain: failure.domain };
  const made = link({ if: "lose", ...place }, `${failure.verdict}, ${failure.readyLowest} left`);
  made.className = `cell ${failure.verdict}`;
  return [made, failure.key === HOST && h("small", {}, failure.domain), h("small", {}, `recovers: ${recovers}`), failure.reason && h("small", {}, failure.reason)];
}

export const resilience = {
  title: () => "Resilience",
  questions: () => ({ resilience: {} }),
  isForecast: true,
  render({ resilience: found }) {
    const [rows, moreRows] = first(found.rows, 200, "workloads");
    const cells = ({ workload, cells }) =>
      [[`${workload.namespace}/`, workloadLink(workload.namespace, workload.workload)], `${workload.ready}, needs ${workload.minimum}`, ...cells.map(cell)];
    const isSure = rows.length > 0 && found.unknown.length === 0;
    const hiddenZones = found.domainCount - found.domains.length;
    return [
      heading("Resilience"),
      h("p", { id: "verdict", className: found.isFailing ? "bad" : isSure ? "good" : "unsure" }, found.headline),
      labelled("Unknown", found.unknown),
      rows.length > 0 && Object.assign(table(["Workload", "Ready", "Worst node", ...found.domains], rows.map(cells)), { className: "matrix" }),
      moreRows,
      hiddenZones > 0 && h("p", { className: "muted" }, `${hiddenZones} more zones are not shown. Each has its own forecast: search for its name.`),
      h("p", { id: "singles" }, address().all ? found.allSingles : [found.singles, " ", found.singles !== found.allSingles && more("Show all")]),
      h("div", { id: "cures" }, rows.map((row) => [row.reason && h("p", {}, row.reason), cures(row.remedies, row.noCure)])),
      found.notJudged.map((gap) => h("p", { className: "muted" }, gap)),
    ];
  },
};
