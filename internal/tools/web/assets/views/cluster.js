// The cluster at a glance.

import { h } from "../dom.js";
import { count, number, percent, sum } from "../format.js";
import { badge, card, empty, figure, meter, note, shown, table, tabs, when } from "../parts.js";
import { link } from "../route.js";
import { withQuery } from "../server.js";
import { use } from "../sources.js";
import { currentJobsTable } from "./jobs.js";
import { backendCards, distinctNodes, nodeDialog, totalsOf } from "./nodes.js";
import { useOverTime } from "./usage.js";

export function clusterView(query, overview) {
  const content = [
    h("h1.unseen", "Cluster"),
    figures(overview),
    h("div.columns", backendCards(overview), useOverTime(query, overview)),
    h("div.columns", ownJobs(overview), queues(overview)),
    h("div.columns", shares(query), reservations(overview)),
    servers(),
    query.node && nodeDialog(query.node, overview),
  ];
  return { title: "Cluster", content };
}

function figures(overview) {
  const { queues } = overview;
  const all = totalsOf(distinctNodes(overview));
  const [running, queued, held] = ["running", "queued", "held"].map((state) => sum(queues, (queue) => queue[state]));
  const everyones = (stage, words) => h("a.note", { href: link("jobs", { stage, who: "all" }) }, words);
  return h(
    "div.figures",
    figure(
      "Cores in use",
      percent(all.used, all.cores),
      note(
        `${number(all.used)} of ${number(all.cores)}`,
        all.gpus > 0 && `, and ${all.usedGPUs} of ${count(all.gpus, "GPU")}`,
      ),
    ),
    figure("Running", number(running), everyones("running", "jobs and array elements")),
    figure("Waiting", number(queued + held), everyones("waiting", `${number(queued)} queued, ${number(held)} held`)),
    figure(
      "Nodes in service",
      number(all.nodes - all.down - all.offline),
      note(`${number(all.down)} down, ${number(all.offline)} offline`),
    ),
  );
}

function ownJobs({ user }) {
  const changedBy = (event) => event.job?.user === user;
  const listing = use(withQuery("v1/listing", { user, limit: 6, descending: true }), { changedBy, seconds: 5 });
  const { running, waiting } = listing.value ?? {};
  const all = h(
    "a",
    { href: link("jobs", { who: "mine" }) },
    running + waiting > 0 ? `${number(running)} running, ${number(waiting)} waiting` : "All jobs",
  );
  return card(
    "own-jobs",
    "Your latest jobs",
    all,
    shown(listing, ({ jobs }) =>
      jobs.length ? currentJobsTable(jobs) : empty("You have no jobs waiting or running. Submit one with qsub."),
    ),
  );
}

function queues(overview) {
  const name = (queue) => [
    h("a", { href: link("jobs", { queue: queue.name, who: "all" }) }, queue.name),
    " ",
    !queue.enabled && badge("closed", "warning"),
    " ",
    !queue.started && badge("stopped", "warning"),
  ];
  const counted = (title, state) => ({ title, class: "number", cell: (queue) => number(queue[state]) });
  const columns = [
    { title: "Queue", cell: name },
    { title: "Backend", class: "minor", cell: (queue) => queue.backend ?? h("span.note", "routes jobs") },
    counted("Running", "running"),
    counted("Queued", "queued"),
    counted("Held", "held"),
  ];
  return card(
    "queues",
    "Queues",
    null,
    overview.queues.length
      ? table(columns, overview.queues)
      : empty("There is no queue. A manager makes one with qmgr."),
  );
}

// A single server leads in term zero, and needs no card.
function servers() {
  const status = use("v1/servers", { seconds: 5 }).value;
  if (!status?.term) return null;
  const tones = { leader: "active", standby: "good", joining: "warning", unreachable: "bad" };
  const columns = [
    { title: "Server", class: "wraps", cell: (server) => [server.name, server.trouble && note(server.trouble)] },
    { title: "State", cell: (server) => badge(server.state, tones[server.state]) },
    { title: "Lag", class: "number", cell: (server) => number(server.lag) },
    { title: "Address", class: "minor", cell: (server) => server.address },
    { title: "Version", class: "minor", cell: (server) => server.version },
  ];
  return card("servers", "Servers", note(`term ${number(status.term)}`), table(columns, status.servers));
}

function reservations({ time }) {
  const source = use("v1/config/reservation", { changedBy: (event) => event.config?.kind === "reservation" });
  const period = ({ period_start: start, period_end: end }) => [
    start <= time ? badge("in force", "active") : when(start),
    " ",
    end ? ["until ", when(end)] : "with no end",
  ];
  const nodes = ({ reserved_hosts: hosts }) => {
    const names = hosts?.split(",");
    return h(
      "span",
      { title: hosts },
      !names ? "all" : names.length > 3 ? count(names.length, "node") : names.join(", "),
    );
  };
  const columns = [
    { title: "Name", class: "wraps", cell: (reservation) => [reservation.name, note(reservation.comment)] },
    { title: "When", class: "wraps", cell: period },
    { title: "Nodes", class: "wraps", cell: nodes },
  ];
  return card(
    "reservations",
    "Reservations",
    null,
    shown(source, ({ objects }) => {
      const coming = objects
        .map(({ name, attributes }) => ({ ...Object.fromEntries(attributes.map((a) => [a.name, a.value])), name }))
        .filter((reservation) => reservation.period_start)
        .sort((a, b) => a.period_start - b.period_start);
      return coming.length ? table(columns, coming) : empty("No nodes are reserved.");
    }),
  );
}

function shares({ party = "user" }) {
  const source = use("v1/shares", { seconds: 60 });
  // DEFAULT is no party, but the target of those that have none of their own.
  const parties = source.value?.shares.filter((share) => share.name !== "DEFAULT") ?? [];
  const kinds = [...new Set(parties.map((share) => share.kind))];
  const choice =
    kinds.length > 1 &&
    tabs(
      "Kind of party",
      "party",
      party,
      kinds.map((kind) => [kind, kind]),
    );
  const target = (share) =>
    share.target > 0 && `${{ floor: "≥ ", ceiling: "≤ " }[share.bound] ?? ""}${number(share.target)}%`;
  const columns = [
    { title: "Name", cell: (share) => share.name },
    { title: "Part of recent use", class: "wide", cell: (share) => meter(share.used, 100) },
    { title: "Used", class: "number", cell: (share) => `${number(share.used)}%` },
    { title: "Target", class: "number", cell: target },
  ];
  return card(
    "shares",
    "Fair shares",
    choice,
    shown(source, ({ enabled }) => {
      const rows = parties.filter((share) => share.kind === party).sort((a, b) => b.used - a.used);
      if (!enabled) return empty("Fair share is turned off.");
      return rows.length ? h("div.capped", table(columns, rows)) : empty("No use has been counted yet.");
    }),
  );
}
