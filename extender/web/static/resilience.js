// Workloads by failure domain, the worst first. Each cell leads to its forecast.
import { count, cure, cut, duration, h, heading, link, list, note, table, workloadLink } from "./dom.js";

const HOST = "kubernetes.io/hostname";
const named = (each) => [`${each.namespace}/`, workloadLink(each.namespace, each.workload)];

function cell(failure) {
  if (!failure) return h("span", { className: "muted" }, "no pod there");
  const place = failure.key === HOST ? { node: failure.domain } : { key: failure.key, domain: failure.domain };
  const made = link({ if: "lose", ...place }, `${failure.verdict}, ${failure.readyLowest} left`);
  made.className = `cell ${failure.verdict}`;
  made.title = failure.reason;
  const recovery = { true: "recovers", false: "does not recover", null: "may not recover" }[failure.recovers] + (failure.recovers && failure.secondsDown ? ` in ${duration(failure.secondsDown)}` : "");
  return [made, h("small", {}, failure.key === HOST ? `${failure.domain}; ${recovery}` : recovery)];
}

function cures(row) {
  const remedies = row.cells.flatMap((failure) => failure?.remedies ?? []);
  return [...new Map(remedies.map((remedy) => [remedy.text, remedy])).values()].map((remedy) => cure(remedy));
}

export const resilience = {
  title: () => "Resilience",
  questions: () => ({ resilience: {} }),
  isForecast: true,
  render({ resilience: found }) {
    const { down = 0, unknown = 0 } = found.verdicts;
    const rows = found.rows.map((row) =>
      [[named(row.workload), cures(row), row.workload.noCure && h("small", {}, row.workload.noCure)], `${row.workload.ready}, needs ${row.workload.minimum}`, ...row.cells.map(cell)]);
    const isSure = found.count > 0 && found.unknown.length === 0;
    const style = down || unknown ? "bad" : isSure ? "good" : "unsure";
    const singles = found.singleCount > 0 && ` ${count(found.singleCount, "workload")} of one replica would be away for a while.`;
    return [
      heading("Resilience"),
      h("p", { id: "verdict", className: style },
        found.count ? `${down} of ${count(found.count, "workload")} would go down with one node or zone.` : "No workload has a second replica.",
        unknown > 0 && ` For ${unknown} it is unknown.`, singles),
      found.unknown.map((doubt) => note("", h("b", {}, "Unknown: "), doubt)),
      rows.length > 0 && table(["Workload", "Ready", "Worst node", ...found.domains], rows),
      cut(rows.length, found.count, "workloads"),
      cut(found.domains.length, found.domainCount, "zones"),
      found.singleCount > 0 && h("details", { id: "singles" },
        h("summary", {}, `${count(found.singleCount, "workload")} of one replica, away whenever its node is`),
        list(found.singles.map(named), found.singleCount)),
      found.notJudged.map((gap) => h("p", { className: "muted" }, gap)),
    ];
  },
};
