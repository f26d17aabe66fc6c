// Shows the view that the address names, keeps it fresh, and says when it is not.
import { address, h, heading, href } from "./dom.js";
import { overview, search } from "./overview.js";
import { domain, node, workload } from "./places.js";
import { pod } from "./pod.js";
import { resilience } from "./resilience.js";
import { whatIf } from "./what-if.js";

const REFRESH = 4000;
const POLL = 300;
const PATIENCE = 20000;
const DOUBTS = {
  overtaken: "The cluster has changed since this answer was made. A new one is on its way.",
  unknown: "Unknown: the server has lost touch with the cluster, so this may no longer hold.",
};
const VIEWS = { q: search, if: whatIf, resilience, pod, workload, node, domain };
const [main, query, errorLine, ageLine] = ["view", "query", "error", "age"].map((id) => document.getElementById(id));
let shown = { urls: "", answers: null, texts: "", madeAt: 0 };
let loading = null;
let timer = 0;
let typed = ""; // The last search that came from the box. Any other came from Back or a link.

class Refusal extends Error {}

// A long answer is asked for until it is there. The server stops making it when the asking stops.
async function ask(url, signal) {
  const started = Date.now();
  for (;;) {
    const response = await fetch(url, { signal: AbortSignal.any([signal, AbortSignal.timeout(PATIENCE)]) });
    const text = await response.text();
    if (!response.ok) throw Object.assign(new Refusal(JSON.parse(text).Error), { status: response.status });
    if (response.status !== 202) return { text, madeAt: Date.now() - 1000 * response.headers.get("X-Age"), freshness: response.headers.get("X-Freshness") };
    const status = main.querySelector("[role=status]");
    if (status) status.textContent = `${JSON.parse(text).progress}… ${Math.round((Date.now() - started) / 1000)} s`;
    await new Promise((resolve) => setTimeout(resolve, POLL));
  }
}

// What the reader has done to a view: the open groups, and how far each list is scrolled.
const handled = () => [...main.querySelectorAll("details, .card[id]")].map(({ id, open, scrollTop }) => ({ id, open, scrollTop }));

function restore(elements) {
  for (const { id, ...state } of elements.toReversed()) Object.assign(document.getElementById(id) ?? {}, state);
}

// A redraw keeps that, the focus, and what is being typed.
function draw(...content) {
  const name = (element) => element.id || `${element.tagName} ${element.getAttribute("href")} ${element.textContent}`;
  const focused = main.contains(document.activeElement) && name(document.activeElement);
  const kept = [...handled(), ...[...main.querySelectorAll("#node-name")].map(({ id, value }) => ({ id, value }))];
  main.replaceChildren(...h("div", {}, content).childNodes);
  restore(kept);
  if (focused) [...main.querySelectorAll("a, input, select, summary, h1, h2")].find((each) => name(each) === focused)?.focus({ preventScroll: true });
}

// Back finds a view as it was left.
const places = new Map();
const keepPlace = (url) => places.set(url, { elements: handled(), top: scrollY });

function restorePlace() {
  const place = places.get(location.href);
  if (!place) return;
  restore(place.elements);
  scrollTo(0, place.top);
}

function showAge() {
  const seconds = Math.max(0, Math.round((Date.now() - shown.madeAt) / 1000));
  const [unit, size] = [["days", 86400], ["h", 3600], ["min", 60]].find(([, each]) => seconds >= 2 * each) ?? ["s", 1];
  const age = shown.freshness === "undated" ? "A snapshot that does not say when it was taken" : `Data from ${Math.round(seconds / size)} ${unit} ago`;
  ageLine.textContent = shown.answers ? age : "";
}

function report(problem) {
  errorLine.textContent = problem;
  errorLine.hidden = !problem;
  main.classList.toggle("old", Boolean(problem));
  const verdict = document.getElementById("verdict");
  if (problem) verdict?.classList.replace("good", "unsure");
  main.ariaBusy = "false";
}

function focusOnArrival() {
  const isTyping = document.activeElement === query && "q" in address();
  if (!isTyping && document.activeElement.id !== "key") {
    (main.querySelector("#detail:not(.empty) h2") ?? main.querySelector("h1"))?.focus({ preventScroll: true });
  }
}

async function load(arriving) {
  clearTimeout(timer);
  loading?.abort();
  const { signal } = (loading = new AbortController());
  const state = address();
  const view = VIEWS[Object.keys(VIEWS).find((name) => name in state)] ?? overview;
  const questions = Object.entries(view.questions(state));
  const urls = questions.map(([name, given]) => `page/${name}?${new URLSearchParams(Object.entries(given).filter(([, value]) => value != null))}`);
  const grouping = state.key && view !== domain ? ` by ${state.key}` : "";
  document.title = `${view.title(state)}${grouping} · affinity-extender`;
  if (document.activeElement !== query || (arriving && state.q !== typed)) query.value = state.q ?? "";
  const place = href({ ...state, all: null });
  if (urls.join() !== shown.urls && place === shown.place) {
    Object.assign(shown, { urls: urls.join(), texts: "" }); // Only its lists grow, so the reader stays where they are.
  } else if (urls.join() !== shown.urls) {
    // Another view's answer never stands under this one's address.
    const regrouping = document.activeElement.id === "key";
    shown = { urls: urls.join(), answers: null, texts: "", madeAt: 0, regrouping };
    draw(heading(view.title(state)), h("p", { role: "status" }, "Loading…"));
    main.ariaBusy = "true";
    if (!regrouping) scrollTo(0, 0);
  } else if (arriving && shown.answers) {
    draw(view.render(shown.answers, state));
  }
  shown.place = place;
  if (arriving) focusOnArrival();
  try {
    const replies = await Promise.all(urls.map((url) => ask(url, signal)));
    if (signal.aborted) return;
    const first = !shown.answers;
    shown.freshness = replies.map((reply) => reply.freshness).find(Boolean);
    const texts = [shown.freshness, ...replies.map((reply) => reply.text)].join();
    shown.madeAt = Math.min(...replies.map((reply) => reply.madeAt));
    if (texts !== shown.texts) {
      shown.texts = texts;
      shown.answers = Object.fromEntries(questions.map(([name], index) => [name, JSON.parse(replies[index].text)]));
      draw(view.render(shown.answers, state));
    }
    if (first && shown.regrouping) document.getElementById("key")?.focus();
    else if (first && arriving) focusOnArrival();
    if (first && arriving) restorePlace();
    report(DOUBTS[shown.freshness] ?? "");
  } catch (error) {
    if (signal.aborted) return;
    const unknown = error instanceof Refusal && error.status < 500;
    // An old verdict must not be read as today's.
    if (unknown || !shown.answers || view.isForecast) {
      Object.assign(shown, { answers: null, texts: "" });
      const verdict = view.isForecast && h("p", { id: "verdict", className: "unsure" }, "Unknown: no forecast can be made now.");
      draw(heading(view.title(state)), verdict);
    }
    const cause = error instanceof Refusal ? `The server cannot answer: ${error.message}` : "The server does not answer";
    report(unknown ? error.message : `${cause}. ${shown.answers ? "What you see may be out of date. " : ""}Trying again.`);
  }
  showAge();
  timer = setTimeout(() => document.hidden || load(false), REFRESH);
}

let typing = 0;
function lookUp() {
  clearTimeout(typing);
  const q = (typed = query.value.trim());
  // One search is one step in the history, however many letters it took.
  if ("q" in address()) location.replace(href({ q: q || null }));
  else if (q) location.hash = href({ q });
}

query.addEventListener("input", () => {
  clearTimeout(typing);
  typing = setTimeout(lookUp, 300);
});
document.getElementById("lookup").addEventListener("submit", (event) => {
  event.preventDefault();
  lookUp();
});
addEventListener("hashchange", ({ oldURL }) => {
  keepPlace(oldURL);
  const closed = new URLSearchParams(new URL(oldURL).hash.slice(1)).get("at");
  load(true);
  if (closed && !address().at) [...main.querySelectorAll("a.node")].find(({ dataset }) => dataset.name === closed)?.focus();
});
addEventListener("keydown", ({ key }) => key === "Escape" && document.getElementById("close")?.click());
history.scrollRestoration = "manual";
document.addEventListener("visibilitychange", () => document.hidden || load(false));
setInterval(showAge, 1000);
load(false);
