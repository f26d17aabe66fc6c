// A node, a domain, and a workload's replicas over both.
import { count, cut, domainName, h, heading, labelled, link, list, nodeLink, podLink, table, whatIfLinks, workloadLink } from "./dom.js";
import { grid, keyChooser } from "./grid.js";

export const node = {
  title: (state) => `Node ${state.node}`,
  questions: (state) => ({ node: { name: state.node } }),
  render({ node: found }, { node: name }) {
    const room = found.resources.map((each) => [each.name, `${each.free} of ${each.size}`, h("meter", { value: each.used, ariaLabel: "used" })]);
    return [
      heading(`Node ${name}`),
      found.state && h("p", { className: "bad" }, `This node is ${found.state}.`),
      found.taints.length > 0 && h("p", {}, `Taints: ${found.taints.join(", ")}`),
      whatIfLinks({ node: name }, "this node"),
      h("h2", {}, "Free"),
      room.length ? table(["Resource", "Free", "Used"], room) : h("p", { className: "muted" }, "The node does not say what it can allocate."),
      found.nominated.items.map((pod) => h("p", {}, "Of that, room is held for the nominated pod ", podLink(pod), ".")),
      h("h2", {}, count(found.pods.count, "pod")),
      found.pods.count > 0 && table(["Pod", "State", "Workload"], found.pods.items.map((pod) => [podLink(pod), pod.state, workloadLink(pod.namespace, pod.workload)])),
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
  questions: ({ workload: name, key, all }) => ({ workload: { name, key, all } }),
  render({ workload: found }, { workload: name }) {
    const replica = (pod) => [podLink(pod), h("small", {}, pod.node && ["on ", nodeLink(pod.node), ", "], pod.state)];
    const card = (title, each) =>
      h("section", { id: `in:${each.domain}`, className: "card" }, h("h2", {}, title, `: ${count(each.count, "replica")}`), list(each.items.map(replica), each.count));
    const place = (name) => (name === null ? domainName(null) : link({ key: found.key, domain: name }, domainName(name)));
    return [
      heading(`${name}: ${found.ready} of ${found.count} ready`),
      labelled("Never made", found.neverMade),
      h("p", {}, keyChooser(found)),
      h("div", { className: "cards" },
        found.pending.count > 0 && card("Pending", found.pending),
        found.domains.items.map((each) => card(place(each.domain), each))),
      cut(found.domains.items.length, found.domains.count, "domains"),
    ];
  },
};
