// One pod: all that `explain` says.
import { commandLines, count, first, h, heading, href, link, list, nodeLink, note, podLink, workloadLink } from "./dom.js";
import { grid, legend } from "./grid.js";

const MAX_BLOCKERS = 50;
const whose = (term) => `${term.owner === "pod" ? "Its own" : "Existing pods'"} ${term.text}`;
const placed = (pod) => [podLink(pod), pod.node && ` on ${pod.node}`, pod.terminating && ", terminating"];

function appearance(verdict) {
  if (!verdict) return {};
  if (verdict.ruledOut) return { style: "out", mark: "–", words: "ruled out" };
  if (!verdict.allowed) return { style: "refused", mark: "✕", words: "refused" };
  const shade = verdict.score >= 67 ? "high" : verdict.score >= 34 ? "middle" : "";
  return { style: `allowed ${shade}`, mark: `${verdict.score}`, words: `allowed, score ${verdict.score}` };
}

function whyThisScore(verdict, allowed) {
  const ties = allowed.filter((other) => other.score === verdict.score).length - 1;
  if (!ties && allowed.length === 1) return "It is the only allowed node, so nothing is compared.";
  if (ties === allowed.length - 1) return "The rules like all allowed nodes equally, so the scheduler's other scores decide.";
  const rank = verdict.score === 100 ? "No allowed node has a higher sum." : "Scores scale the sums from 0 to 100.";
  const sum = verdict.scoreParts.reduce((total, part) => total + part.weight * part.pods, 0);
  const own = verdict.scoreParts.length ? `Its terms add up to ${sum}.` : "No term counts for or against this node, so its sum is 0.";
  return `${own} ${rank}${ties ? ` It ties with ${count(ties, "other node")}.` : ""}`;
}

function detail(verdict, allowed, name) {
  if (!verdict) return h("aside", { id: "detail", className: "card empty" }, h("h2", {}, "Node"), h("p", {}, "Choose a node for its details."));
  const section = (title, content) => [h("h3", {}, title), content];
  const parts = verdict.scoreParts.map((part) => `${part.weight > 0 ? "+" : ""}${part.weight} × ${part.pods}: ${whose(part.term)}`);
  return h("aside", { id: "detail", className: "card" },
    h("h2", { tabIndex: -1 }, verdict.name),
    h("p", {}, verdict.allowed ? `Allowed, with score ${verdict.score}. ${whyThisScore(verdict, allowed)}` : verdict.reason),
    verdict.detail && h("p", {}, verdict.detail),
    verdict.term && section("The terms that refuse it", list([verdict.term, ...verdict.otherTerms].map(whose))),
    verdict.missing && section("Missing", h("p", {}, verdict.missing)),
    verdict.blockerCount > 0 && section(`Blockers (${verdict.blockerCount})`, list(first(verdict.blockers, MAX_BLOCKERS)[0].map(placed), verdict.blockerCount)),
    parts.length > 0 && section("What made the score", list(parts)),
    h("p", { className: "actions" }, link({ node: verdict.name }, "See the node"), h("a", { id: "close", href: href({ pod: name }) }, "Close")));
}

function causes(verdicts, name) {
  const groups = new Map();
  for (const verdict of verdicts.filter((each) => !each.allowed)) {
    const cause = `${verdict.reason} ${verdict.term && whose(verdict.term)}`;
    if (!groups.has(cause)) groups.set(cause, { first: verdict, total: 0 });
    groups.get(cause).total += 1;
  }
  return list([...groups.values()].sort((a, b) => b.total - a.total).map(({ first, total }) => [
    link({ pod: name, at: first.name }, count(total, "node")), `: ${first.reason}`,
    h("small", {}, [first.term && whose(first.term), first.detail && `${first.name}: ${first.detail}`].filter(Boolean).join(". ")),
  ]));
}

const broken = (violation) =>
  h("div", { className: "note broken" },
    h("b", {}, violation.enforced ? "Broken rule: " : "Would break: "), violation.term.text,
    h("p", {}, `It ${violation.relation}${violation.otherCount ? ":" : "."}`),
    list(violation.others.map(placed), violation.otherCount));

// The start of just one name is enough.
function nodeLookup(verdicts, name) {
  const input = h("input", { id: "node-name", autocomplete: "off", spellcheck: false });
  input.setAttribute("list", "node-names");
  function onsubmit(event) {
    event.preventDefault();
    const typed = input.value.trim();
    const matching = verdicts.filter((node) => node.name.startsWith(typed));
    location.hash = href({ pod: name, at: matching.length === 1 ? matching[0].name : typed });
  }
  return h("form", { onsubmit }, h("label", {}, "Find a node ", input), " ", h("button", {}, "Show"),
    h("datalist", { id: "node-names" }, verdicts.map((node) => h("option", { value: node.name }))));
}

const LEGEND = [["allowed high", "100", "allowed, with its score"], ["refused", "✕", "refused by a rule"], ["out", "–", "ruled out otherwise"]];

export const pod = {
  title: (state) => (state.at ? `${state.pod} at ${state.at}` : state.pod),
  questions({ pod: given, key, at, all }) {
    const [name, namespace = "default"] = given.split(/\/(.*)/s, 2).reverse();
    return { pod: { namespace, name, allAt: all && (at ?? "") }, nodes: { key } };
  },
  render({ pod: answer, nodes }, { pod: name, at }) {
    const verdicts = new Map(answer.nodes.map((node) => [node.name, node]));
    const allowed = answer.nodes.filter((node) => node.allowed);
    const { state, lastReset } = answer.placement;
    const own = answer.pod.node;
    const describe = (node) => {
      const shown = { ...appearance(verdicts.get(node.name)), target: { pod: name, at: node.name } };
      return node.name === own ? { ...shown, style: `${shown.style} own`, words: `${shown.words}, its own node` } : shown;
    };
    const entries = [...LEGEND, ...(own ? [["own", "\u00a0", "its own node"]] : [])];
    return [
      heading(`${name}: ${allowed.length.toLocaleString("en")} of ${count(answer.nodes.length, "node")} allowed`),
      h("p", { id: "placement" }, own && state.endsWith(own) ? [state.slice(0, -own.length), nodeLink(own)] : state,
        " · ", workloadLink(answer.pod.namespace, answer.workload),
        lastReset && ` · Last reset: ${lastReset.reason}. Previously: ${lastReset.previously}`),
      !["ready", "pending"].includes(answer.state) && h("p", { id: "state", className: "bad" }, `This pod is ${answer.state}.`),
      at && !verdicts.has(at) && h("p", { className: "bad" }, `There is no node ${at}.`),
      answer.message && h("p", {}, h("b", {}, "The scheduler says: "), answer.message),
      h("div", { id: "broken" }, answer.violations.map(broken)),
      answer.hints.map((hint) => note("", hint)),
      answer.trials.map((trial) => note("", `Would refuse ${count(trial.nodes.length, "node")}: ${whose(trial.term)}`)),
      answer.fixes.map((fix, position) =>
        h("div", { className: "note fix" }, h("b", {}, position ? "Or: " : "Fix: "), `${fix.changes.join(", and ")}: opens ${fix.node}`, commandLines(fix.commands))),
      causes(answer.nodes, name),
      h("div", { className: "split" },
        detail(verdicts.get(at), allowed, name),
        h("div", {},
          nodeLookup(answer.nodes, name),
          legend(entries),
          grid(nodes, describe, at))),
      answer.notJudged.map((gap) => h("p", { className: "muted" }, gap)),
    ];
  },
};
