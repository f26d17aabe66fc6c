// Ready pods through an upgrade: each node's step shows the dip, and where it ends.
import { h } from "./dom.js";

const [WIDTH, HEIGHT, LEFT, TOP, BOTTOM] = [640, 200, 48, 12, 28];

function svg(tag, attributes, ...children) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children);
  return made;
}

export function readyByStep(before, steps) {
  const lowest = Math.min(before, ...steps.map((step) => step.readyLowest));
  const highest = Math.max(before, ...steps.map((step) => step.readyAfter), 1);
  const x = (step) => LEFT + ((WIDTH - LEFT - 10) * step) / steps.length;
  const y = (ready) => TOP + (HEIGHT - TOP - BOTTOM) * (1 - ready / highest);
  const points = [[0, before], ...steps.flatMap((step, index) => [[index + 0.5, step.readyLowest], [index + 1, step.readyAfter]])];
  const level = (ready) => [
    svg("line", { x1: LEFT, x2: WIDTH, y1: y(ready), y2: y(ready), class: "rule" }),
    svg("text", { x: LEFT - 6, y: y(ready) + 4, "text-anchor": "end" }, ready),
  ];
  const mark = (step, index) =>
    svg("circle", { cx: x(index + 0.5), cy: y(step.readyLowest), r: step.state === "stuck" ? 6 : 3, class: step.state },
      svg("title", {}, `${step.nodes.join(", ")}: ${step.state}, with at least ${step.readyLowest} ready`));
  const words = `Ready pods of the workloads concerned: ${before} at first, ${lowest} at the lowest, ${steps.at(-1).readyAfter} at the end.`;
  return h("figure", { id: "plot" },
    svg("svg", { viewBox: `0 0 ${WIDTH} ${HEIGHT}`, role: "img", "aria-label": words },
      ...level(0), ...level(highest),
      svg("polyline", { points: points.map(([step, ready]) => `${x(step)},${y(ready)}`).join(" ") }),
      ...steps.map(mark),
      svg("text", { x: LEFT, y: HEIGHT - 8 }, steps[0].nodes[0]),
      svg("text", { x: WIDTH - 10, y: HEIGHT - 8, "text-anchor": "end" }, steps.length > 1 ? steps.at(-1).nodes[0] : "")),
    h("figcaption", { className: "muted" }, words));
}
