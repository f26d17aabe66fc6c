// A node, a domain, and a workload's replicas over both.
import { count, domainName, h, heading, link, list, nodeLink, podLink, table, whatIfLinks, workloadLink } from "./dom.js";
import { grid } from "./grid.js";

const status = (pod) => (pod.terminating ? "terminating" : pod.ready ? "ready" : pod.node ? "not ready" : "pending");

export const node = {
  title: (state) => `Node ${state.node}`,
  questions: (state) => ({ node: { name: state.node } }),
  render({ node: found }, { node: name }) {
    const room = found.resources.map((each) => [each.name, `${each.free} of ${each.size}`, h("meter", { value: each.used, ariaLabel: "used" })]);
    return [
      heading(`Node ${name}`),
      found.cordoned && h("p", { className: "bad" }, "Cordoned"),
      found.taints.length > 0 && h("p", {}, `Taints: ${found.taints.join(", ")}`),
      whatIfLinks({ node: name }, "this node"),
      h("h2", {}, "Free"),
      room.length ? table(["Resource", "Free", "Used"], room) : h("p", { className: "muted" }, "The node does not say what it can allocate."),
      h("h2", {}, count(found.podCount, "pod")),
      found.podCount > 0 && table(["Pod", "State", "Workload"], found.pods.map((pod) => [podLink(pod), status(pod), workloadLink(pod.namespace, pod.workload)])),
      list([], found.podCount - found.pods.length),
      h("h2", {}, "Labels"),
      list(Object.entries(found.labels).map(([key, domain]) => link({ key, domain }, `${key}=${domain}`))),
    ];
  },
};

export const domain = {
  title: (state) => `${state.key}=${state.domain}`,
  questions: ({ key }) => ({ nodes: { key } }),
  render({ nodes }, state) {
    const members = nodes.nodes.filter((each) => each.domain === state.domain);
    return [
      heading(`${nodes.key}=${state.domain}: ${count(members.length, "node")}`),
      members.length > 0 && whatIfLinks({ key: nodes.key, domain: state.domain }, domainName(state.domain)),
      grid({ ...nodes, nodes: members }, (each) => ({ target: { node: each.name } }))[1],
    ];
  },
};

export const workload = {
  title: (state) => state.workload,
  questions: ({ workload: name, key }) => ({ workload: { name, key } }),
  render({ workload: found }, { workload: name }) {
    const replicas = (pods) => list(pods.map((pod) => [podLink(pod), h("small", {}, pod.node && ["on ", nodeLink(pod.node), ", "], status(pod))]));
    const card = (title, total, pods) =>
      h("section", { className: "card" }, h("h2", {}, title, `: ${count(total, "replica")}`), replicas(pods));
    const waiting = found.pods.filter((pod) => !pod.node);
    return [
      heading(`${name}: ${found.ready} of ${found.count} ready`),
      h("p", { className: "muted" }, `By ${found.key}`),
      h("div", { className: "cards" },
        waiting.length > 0 && card("Pending", waiting.length, waiting),
        found.domains.map((each) =>
          card(each.domain === null ? domainName(null) : link({ key: found.key, domain: each.domain }, domainName(each.domain)),
            each.count, found.pods.filter((pod) => pod.node && pod.domain === each.domain)))),
      list([], found.count - found.pods.length),
    ];
  },
};
