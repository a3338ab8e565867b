// Each backend's nodes and cores, and the dialog of one node.

import { carryOut, closeModal, drawReport, modal } from "../actions.js";
import { h } from "../dom.js";
import { count, number, size, sum } from "../format.js";
import { backendColor, badge, card, cells, empty, facts, legend, note, shown } from "../parts.js";
import { amend, nodeLink } from "../route.js";
import { post, withQuery } from "../server.js";
import { use } from "../sources.js";
import { currentJobsTable } from "./jobs.js";

// Beyond these, a node is a small square that fills up, in place of a box with a square for each core.
const mostNamedNodes = 48;
const mostDrawnCores = 3072;

const serviceOf = (node) => (node.down ? "down" : node.offline ? "offline" : "up");

export function totalsOf(nodes) {
  const idle = (service) =>
    sum(nodes, (node) => (serviceOf(node) === service ? node.cores - (node.used_cores ?? 0) : 0));
  return {
    nodes: nodes.length,
    down: nodes.filter((node) => serviceOf(node) === "down").length,
    offline: nodes.filter((node) => serviceOf(node) === "offline").length,
    cores: sum(nodes, (node) => node.cores),
    used: sum(nodes, (node) => node.used_cores),
    free: idle("up"),
    downCores: idle("down"),
    offlineCores: idle("offline"),
    gpus: sum(nodes, (node) => node.gpus),
    usedGPUs: sum(nodes, (node) => node.used_gpus),
  };
}

// distinctNodes has a node once, also if several backends lead to it.
export function distinctNodes({ backends }) {
  return [...new Map(backends.flatMap(({ nodes }) => nodes).map((node) => [node.name, node])).values()];
}

let drawn = {};

// backendCards keeps its last answer, since thousands of nodes take a while to draw.
export function backendCards(overview) {
  if (drawn.overview !== overview) drawn = { overview, cards: drawBackends(overview) };
  return drawn.cards;
}

function drawBackends(overview) {
  const inUse = overview.backends.filter((backend) => !backend.native || backend.nodes.length > 0);
  if (!inUse.length) return card("nodes", "Nodes", null, empty("There are no nodes. A manager adds them with qmgr."));
  return inUse.map((backend) => backendCard(backend, backendColor(overview, backend.name)));
}

function backendCard({ name, native, works, nodes }, color) {
  const totals = totalsOf(nodes);
  const named = totals.nodes <= mostNamedNodes && totals.cores <= mostDrawnCores;
  const state = works
    ? note(`${count(totals.nodes, "node")}, ${count(totals.cores, "core")}`)
    : badge(native ? "all nodes are down" : "Slurm does not answer; as last seen", "bad");
  const coreStates = [
    { color, words: `${count(totals.used, "core")} in use` },
    { class: "free", words: `${number(totals.free)} free` },
    totals.offlineCores > 0 && { class: "offline", words: `${number(totals.offlineCores)} offline` },
    totals.downCores > 0 && { class: "down", words: `${number(totals.downCores)} down` },
  ];
  return card(
    `backend-${name}`,
    native ? "Native nodes" : `Slurm: ${name}`,
    state,
    h(
      "div.grows",
      { style: { "--busy": color } },
      nodes.length
        ? cells(named ? "div.nodes" : "div.squares", "Nodes", nodes, named ? nodeBox : nodeSquare)
        : empty("Slurm has not named any nodes yet."),
    ),
    legend(coreStates.filter(Boolean)),
  );
}

function nodeProps(node, props) {
  const title = `${node.name}: ${serviceOf(node)}, ${node.used_cores ?? 0} of ${node.cores} cores in use`;
  return { ...props, href: nodeLink(node.name), class: serviceOf(node), title };
}

function nodeBox(node, props) {
  const idle = serviceOf(node) === "up" ? "free" : serviceOf(node);
  const core = (_, place) => h("i", { class: place < node.used_cores ? "busy" : idle });
  return h(
    "a.node",
    nodeProps(node, props),
    h(
      "span.label",
      h("b", node.name),
      idle !== "free" ? idle : node.gpus > 0 && `${node.used_gpus ?? 0}/${node.gpus} GPU`,
    ),
    h("span.cores", Array.from({ length: node.cores }, core)),
  );
}

function nodeSquare(node, props) {
  return h("a", { ...nodeProps(node, props), style: { "--used": `${(100 * (node.used_cores ?? 0)) / node.cores}%` } });
}

export function nodeDialog(name, overview) {
  const backend = overview.backends.find(({ nodes }) => nodes.some((node) => node.name === name));
  const node = backend?.nodes.find((candidate) => candidate.name === name);
  const head = h(
    "header",
    h("h2", name),
    node?.down && badge("down", "bad"),
    node?.offline && badge("offline", "warning"),
    h("button.close", { onclick: closeModal, "aria-label": "Close" }, "×"),
  );
  const body = node ? nodeDetails(node, backend, overview) : empty("There is no such node.");
  return modal(`Node ${name}`, () => amend({ node: "" }), head, body, drawReport());
}

function nodeDetails(node, backend, overview) {
  const jobs = use(withQuery("v1/listing", { node: node.name, limit: 200 }), { changedBy: () => true, seconds: 5 });
  const noJobs = node.used_cores ? "Its jobs are other users', or came through sbatch." : "Nothing runs here.";
  return h(
    "div.stack",
    facts(
      ["Cores in use", `${node.used_cores ?? 0} of ${node.cores}`],
      ["GPUs in use", node.gpus && `${node.used_gpus ?? 0} of ${node.gpus}`],
      ["Memory given to jobs", node.memory && `${size(node.used_memory ?? 0)} of ${size(node.memory)}`],
      ["Features", node.features?.join(", ")],
      ["Note", node.note],
      ["Health check", node.message],
    ),
    shown(jobs, (page) => (page.jobs.length ? h("div.capped", currentJobsTable(page.jobs)) : empty(noJobs))),
    overview.operator && (backend.native ? drainForm(node) : note("Slurm's nodes are drained with scontrol.")),
  );
}

function drainForm(node) {
  const onsubmit = (event) => {
    event.preventDefault();
    const note = new FormData(event.target).get("note") ?? "";
    carryOut(async () => {
      await post("drain", { node: node.name, offline: !node.offline, note });
      return node.offline ? "The node takes jobs again." : "The node takes no new jobs. Those that run there go on.";
    });
  };
  return h(
    "form.tools",
    { onsubmit },
    !node.offline && h("input.grows", { name: "note", placeholder: "Why, for the node's note", "aria-label": "Note" }),
    h("button.button", { id: "drain" }, node.offline ? "Put back in service" : "Drain"),
  );
}
