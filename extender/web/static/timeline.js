// An upgrade along time: its nodes, and beneath them a band for each workload that dips.
import { cut, duration, h } from "./dom.js";

const MAX_BANDS = 30;

export function timeline(steps, workloads) {
  const dipping = workloads.filter((workload) => workload.dips.length > 0);
  const shown = dipping.slice(0, MAX_BANDS);
  const moments = [...steps, ...shown.flatMap((workload) => workload.dips)].map((part) => part.endsAt ?? part.startsAt);
  const end = 1.05 * moments.reduce((latest, moment) => Math.max(latest, moment), 1);

  function stretch({ startsAt, endsAt }, className, title) {
    const made = h("span", { className, title });
    made.style.left = `${(100 * startsAt) / end}%`;
    made.style.width = `${(100 * ((endsAt ?? end) - startsAt)) / end}%`;
    return made;
  }

  const band = (name, figures, parts) => h("div", { className: "band" }, h("div", {}, name, h("small", {}, figures)), h("div", { className: "track" }, parts));
  const stepOf = (step) => stretch(step, step.state, `${step.nodes.join(", ")}: ${step.state}`);
  const dipOf = (dip) => stretch(dip, dip.isOutage ? "outage" : "dip", `${dip.ready} ready`);
  const downFor = ({ secondsDown }) => (secondsDown === null ? ", down for good" : secondsDown ? `, down for ${duration(secondsDown)}` : "");
  return h("figure", { id: "timeline" },
    band("Nodes", `${steps[0].nodes[0]} first, until ${duration(steps.at(-1).endsAt)}`, steps.map(stepOf)),
    shown.map((workload) =>
      band(`${workload.namespace}/${workload.workload}`, `${workload.readyLowest} of ${workload.readyBefore} at the lowest${downFor(workload)}`, workload.dips.map(dipOf))),
    cut(shown.length, dipping.length, "workloads that dip"),
    h("figcaption", { className: "muted" }, "Time runs to the right. A band is red while its workload is below its minimum."));
}
