// Who is down when: a row for each step, and one for each workload that dips, on one axis of time.
import { count, first, h } from "./dom.js";

const TICK_GAP = 11; // Percent of the axis, so that no two labels touch.
const LEGEND = [
  ["replaced", "a node's turn"],
  ["timed-out", "it hits a time-out, or sticks"],
  ["dip", "fewer pods, and still enough"],
  ["outage", "outage"],
  ["outage possible", "outage, only later or with bad luck"],
];

function clock(seconds) {
  const two = (number) => `${Math.floor(number)}`.padStart(2, "0");
  return `${Math.floor(seconds / 3600)}:${two((seconds / 60) % 60)}:${two(seconds % 60)}`;
}

const span = ({ startsAt, endsAt }) => (endsAt === null ? `from ${clock(startsAt)} on` : `${clock(startsAt)} to ${clock(endsAt)}`);

// The width between two moments grows with the logarithm of their distance, so no long wait hides the rest.
function scaleOf(parts) {
  const moments = [...new Set([0, ...parts.flatMap((part) => [part.startsAt, part.endsAt ?? part.startsAt])])].sort((a, b) => a - b);
  const places = new Map();
  let width = 0;
  moments.forEach((moment, index) => {
    if (index > 0) width += Math.log2(8 + moment - moments[index - 1]);
    places.set(moment, width);
  });
  return (moment) => (moment === null ? 100 : (94 * places.get(moment)) / (width || 1));
}

function placed(className, left, text, width) {
  const made = h("span", { className }, text);
  made.style.left = `${left}%`;
  if (width !== undefined) made.style.width = `${width}%`;
  return made;
}

function axis(parts, at) {
  const moments = [0, ...parts.flatMap((part) => [part.startsAt, part.endsAt ?? 0])].sort((a, b) => a - b);
  const ticks = [];
  for (const moment of moments) {
    if (ticks.length === 0 || at(moment) >= at(ticks.at(-1)) + TICK_GAP) ticks.push(moment);
  }
  return ticks.map((moment) => placed("tick", at(moment), clock(moment)));
}

const row = (className, name, details, parts) =>
  h("div", { className }, h("div", {}, name, details.map((text) => h("small", {}, text))), h("div", { className: "track" }, parts));

export function timeline(title, { steps, workloads }) {
  const isLate = (step) => step.timedOut || step.state === "stuck";
  const [kept, moreSteps] = first(steps.toSorted((a, b) => isLate(b) - isLate(a)), 40, "steps");
  const shownSteps = steps.filter((step) => kept.includes(step));
  const [dipping, moreWorkloads] = first(workloads.filter((workload) => workload.dips.length > 0), 30, "workloads that dip");
  const parts = [...shownSteps, ...dipping.flatMap((workload) => workload.dips)];
  const at = scaleOf(parts);
  const bar = (part, className) => Object.assign(placed(className, at(part.startsAt), "", at(part.endsAt) - at(part.startsAt)), { title: span(part) });

  function stepRow(step) {
    const state = [step.state, step.timedOut && "timed out"].filter(Boolean).join(", ");
    const details = [`${span(step)}: ${state}`, `${count(step.readyLowest, "ready pod")} at the lowest, ${step.readyAfter} after`];
    return row("step", step.nodes.join(", "), details, bar(step, isLate(step) ? `${step.state} timed-out` : step.state));
  }

  function workloadRow(workload) {
    const outages = workload.dips.filter((dip) => dip.isOutage).slice(0, 3);
    const details = outages.map((dip) => [`${dip.ready} ready, ${span(dip)}`, dip.onlyIf].filter(Boolean).join(", "));
    const style = (dip) => (dip.isOutage ? `outage ${dip.onlyIf && "possible"}` : "dip");
    const figures = `${workload.readyLowest} of ${workload.readyBefore} at the lowest, needs ${workload.minimum}`;
    return row("band", `${workload.namespace}/${workload.workload}`, [figures, ...details], workload.dips.map((dip) => bar(dip, style(dip))));
  }

  const axisRow = () => row("axis", "", ["Time from the start (h:mm:ss)"], axis(parts, at));
  return h("figure", { id: "timeline" },
    h("figcaption", {},
      h("b", {}, title),
      h("p", { className: "legend muted" }, LEGEND.map(([style, words]) => h("span", {}, h("i", { className: `key-${style.replace(" ", "-")}` }), words)), "Long waits are drawn shorter.")),
    axisRow(), shownSteps.map(stepRow), moreSteps,
    dipping.length > 0 && axisRow(), dipping.map(workloadRow), moreWorkloads);
}
