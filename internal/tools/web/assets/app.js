// The frame of the page. A view is a function from the address's parameters and the overview to a title and content.

import { drawQuestion, drawReport } from "./actions.js";
import { h, redraw, render, start } from "./dom.js";
import { empty, shown } from "./parts.js";
import { link, route } from "./route.js";
import { address, codes, secret } from "./server.js";
import { forgetUnused, isLive, outage, use } from "./sources.js";
import { clusterView } from "./views/cluster.js";
import { jobView } from "./views/job.js";
import { jobsView } from "./views/jobs.js";
import { migrationView } from "./views/migration.js";
import { stopUnusedOutput } from "./views/output.js";
import { scriptView } from "./views/script.js";

const views = new Map([
  ["cluster", { words: "Cluster", draw: clusterView }],
  ["jobs", { words: "Jobs", draw: jobsView }],
  ["job", { within: "jobs", draw: jobView }],
  ["script", { words: "Script", draw: scriptView, worksAlone: true }],
  ["migration", { words: "Migration", draw: migrationView }],
]);
const menu = [...views].filter(([, view]) => view.words);

const outages = {
  [codes.noServer]: "The batch server does not answer. Running jobs go on, and this page keeps trying.",
  [codes.unreachable]: "pbsgate web does not answer. It may have stopped, or the ssh tunnel may have closed.",
  [codes.lockedOut]: "pbsgate web has been started again. Open the new address that it printed.",
};

function content(name, query, overview) {
  const view = views.get(name);
  if (!view) return { title: "Not found", content: empty("There is no such view.") };
  if (overview.value || view.worksAlone) return view.draw(query, overview.value);
  return { title: view.words ?? "Job", content: shown(overview) };
}

function topBar(name, overview, failure) {
  const current = views.get(name)?.within ?? name;
  const [connection, tone] = failure ? ["Away", "bad"] : isLive() ? ["Live", "good"] : ["Connecting", "quiet"];
  const item = ([id, view], place) =>
    h("a", { href: link(id), "aria-current": id === current && "page", title: `Key ${place + 1}` }, view.words);
  return h(
    "header.top",
    h(
      "a.brand",
      { href: link("cluster") },
      h("img", { src: address("assets/icon.svg").href, alt: "" }),
      overview?.server ?? "pbsgate",
    ),
    h("nav", { "aria-label": "Views" }, menu.map(item)),
    h("span.connection", { class: tone }, connection),
    h("span.who", overview?.user),
    h("button.close", { id: "theme", onclick: switchTheme, "aria-label": "Switch between light and dark" }, "◐"),
  );
}

let place = null;

function draw() {
  const { view, query } = route();
  const changedBy = (event) => view === "cluster" || event.type === "config";
  const overview = use("v1/overview", { changedBy, seconds: view === "cluster" ? 15 : 30, patience: 10 });
  const page = content(view, query, overview);
  const failure = outage();
  const [before, here] = [place, `${view} ${query.id}`];
  place = here;
  document.title = `${page.title} · ${overview.value?.server ?? "pbsgate"}`;
  render(
    document.getElementById("app"),
    h(
      "div",
      topBar(view, overview.value, failure),
      failure && h("p.banner", { role: "alert" }, outages[failure.code]),
      h("main", { key: here, tabindex: -1, class: failure && !views.get(view)?.worksAlone && "stale" }, page.content),
      drawQuestion(),
      drawReport(),
    ),
  );
  forgetUnused();
  stopUnusedOutput();
  if (before && before !== here) {
    scrollTo(0, 0);
    (document.querySelector(query.find ? "#search" : "main") ?? document.body).focus({ preventScroll: true });
  }
}

function switchTheme() {
  const systems = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  const root = document.documentElement;
  root.dataset.theme = (root.dataset.theme ?? systems) === "dark" ? "light" : "dark";
  localStorage.setItem("theme", root.dataset.theme);
}

function onKey(event) {
  const typing = event.target.closest("input:not([type=checkbox]), textarea, select, dialog");
  if (typing || event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.key === "/") {
    event.preventDefault();
    const search = document.getElementById("search");
    if (search) search.focus();
    else location.hash = link("jobs", { find: true });
  } else if (menu[event.key - 1]) {
    location.hash = link(menu[event.key - 1][0]);
  }
}

// The secret leaves the address bar, where it would be seen over a shoulder, or be copied with a link to a job.
try {
  localStorage.setItem("secret", secret);
  history.replaceState(null, "", `/${location.hash}`);
  if (localStorage.getItem("theme")) document.documentElement.dataset.theme = localStorage.getItem("theme");
} catch {
  // A browser that stores nothing needs the secret in the address to reload.
}

addEventListener("hashchange", redraw);
addEventListener("keydown", onKey);
start(draw);
