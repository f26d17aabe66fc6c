// Everything from the cluster reaches the page as a text node, never as markup.
const DENSE_FROM = 120;
const MAX_LISTED = 500;
const $ = (id) => document.getElementById(id);
let overview = null;
let verdicts = new Map();
let latest = 0;

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

async function get(path) {
  const response = await fetch(path);
  const body = await response.json();
  if (!response.ok) throw new Error(body.Error);
  return body;
}

function report(error) {
  $("error").textContent = error?.message ?? "";
  $("error").hidden = !error;
}

const chosenPod = () => new URLSearchParams(location.hash.slice(1)).get("pod") ?? "";
const linkTo = (name) => `#${new URLSearchParams({ pod: name })}`;

function podItem(pod, note) {
  const name = `${pod.namespace}/${pod.name}`;
  return element("li", {}, element("a", { href: linkTo(name) }, name), element("small", {}, note ?? ""));
}

function fillList(id, items, count) {
  $(`${id}-count`).textContent = count;
  const rest = count > items.length ? `and ${count - items.length} more` : count ? "" : "None";
  $(id).replaceChildren(...items, element("li", {}, element("small", {}, rest)));
}

function look(verdict) {
  if (!verdict) return ["", "", ""];
  if (verdict.ruledOut) return ["out", "–", "ruled out"];
  if (!verdict.allowed) return ["refused", "✕", "refused"];
  const shade = verdict.score >= 67 ? "high" : verdict.score >= 34 ? "middle" : "";
  return [`allowed ${shade}`, `${verdict.score}`, `allowed, score ${verdict.score}`];
}

function drawNodes() {
  const dense = overview.nodes.length >= DENSE_FROM;
  const domains = new Map();
  for (const node of overview.nodes) {
    const [style, mark, words] = look(verdicts.get(node.name));
    const title = `${node.name}: ${words || `${node.pods} pods`}`;
    const text = dense ? mark : `${node.name}${mark && " · "}${mark}`;
    if (!domains.has(node.domain)) domains.set(node.domain, []);
    domains.get(node.domain).push(
      element("button", { className: `node ${style}`, value: node.name, title, ariaLabel: title }, text),
    );
  }
  const heading = (domain) => (domain === null ? (overview.key ? "Without this label" : "All nodes") : domain || '""');
  const sections = [...domains]
    .sort(([a], [b]) => (a === null) - (b === null) || (a ?? "").localeCompare(b ?? "", "en", { numeric: true }))
    .map(([domain, nodes]) =>
      element("section", {},
        element("h3", {}, `${heading(domain)} `, element("span", {}, `(${nodes.length})`)),
        element("div", { className: "nodes" }, ...nodes)));
  $("domains").className = dense ? "dense" : "";
  $("domains").replaceChildren(...sections);
}

const whose = (term) => `${term.owner === "pod" ? "Its own" : "Existing pods'"} ${term.text}`;

function showNode(name) {
  const verdict = verdicts.get(name);
  const parts = [element("h2", {}, name)];
  const section = (title, content) => parts.push(element("h3", {}, title), content);
  if (!verdict) {
    const { pods } = overview.nodes.find((node) => node.name === name);
    parts.push(element("p", {}, `${pods} pods. Choose a pod to see whether it may go here.`));
  } else {
    parts.push(element("p", {}, verdict.allowed ? `Allowed, with score ${verdict.score}.` : verdict.reason));
    if (verdict.term) section("The term that decides", element("p", {}, whose(verdict.term)));
    if (verdict.missing) section("Missing", element("p", {}, verdict.missing));
    if (verdict.blockerCount) {
      const items = verdict.blockers.map((pod) => podItem(pod, `on ${pod.node}${pod.terminating ? ", terminating" : ""}`));
      section(`Blockers in ${verdict.domain} (${verdict.blockerCount})`, element("ul", {}, ...items));
    }
    if (verdict.scoreParts.length) {
      const items = verdict.scoreParts.map((part) =>
        element("li", {}, `${part.weight > 0 ? "+" : ""}${part.weight} × ${part.pods}: ${whose(part.term)}`));
      section("What made the score", element("ul", {}, ...items));
    }
  }
  $("detail").replaceChildren(...parts);
}

function showPod(name, answer) {
  verdicts = new Map(answer?.nodes.map((node) => [node.name, node]));
  const allowed = answer?.nodes.filter((node) => node.allowed).length;
  const { state = "", lastReset } = answer?.placement ?? {};
  $("pod").value = name;
  $("summary").textContent = answer
    ? `${name}: ${allowed} of ${answer.nodes.length} nodes allowed`
    : `${overview.nodes.length} nodes. Choose a pod to see where it may go.`;
  $("placement").textContent = state + (lastReset ? `. Last reset: ${lastReset.reason}. Previously: ${lastReset.previously}` : "");
  $("hints").replaceChildren(...(answer?.hints ?? []).map((hint) => element("li", {}, hint)));
  $("note").textContent = answer?.note ?? "";
  $("legend").hidden = !answer;
  $("detail").replaceChildren(element("h2", {}, "Node"), element("p", {}, "Choose a node for its details."));
  for (const link of document.querySelectorAll("nav a")) link.ariaCurrent = link.textContent === name ? "true" : null;
  drawNodes();
}

async function load() {
  const turn = ++latest;
  const name = chosenPod();
  const path = (name.includes("/") ? name : `default/${name}`).split("/").map(encodeURIComponent).join("/");
  const [cluster, answer] = await Promise.allSettled([
    get(`overview?${new URLSearchParams({ key: $("key").value })}`),
    name ? get(`explain/${path}`) : null,
  ]);
  if (turn !== latest) return;
  report(cluster.reason ?? answer.reason);
  if (!cluster.value) return;
  overview = cluster.value;
  const keys = overview.key ? overview.keys : ["", ...overview.keys];
  $("key").replaceChildren(...keys.map((key) => element("option", { value: key, selected: key === overview.key }, key)));
  fillList("waiting", overview.waiting.map((pod) => podItem(pod)), overview.waitingCount);
  showPod(name, answer.value);
}

async function loadViolations() {
  const { violations } = await get("violations");
  const items = violations.slice(0, MAX_LISTED).map((each) => podItem(each.pod, `on ${each.node}: ${each.term.text}`));
  fillList("violations", items, violations.length);
}

const refresh = () => load().then(loadViolations).catch(report);

$("domains").addEventListener("click", ({ target }) => {
  if (!target.matches("button.node")) return;
  document.querySelector('[aria-pressed="true"]')?.removeAttribute("aria-pressed");
  target.ariaPressed = "true";
  showNode(target.value);
});
$("lookup").addEventListener("submit", (event) => {
  event.preventDefault();
  const link = linkTo($("pod").value.trim());
  if (link === location.hash) load();
  else location.hash = link;
});
$("key").addEventListener("change", load);
$("refresh").addEventListener("click", refresh);
addEventListener("hashchange", load);
refresh();
