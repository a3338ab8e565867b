// The lists of jobs. The server searches, sorts and pages them, so their length costs the browser nothing.

import { h } from "../dom.js";
import { duration, now, number, size } from "../format.js";
import {
  checkbox,
  empty,
  idLink,
  meter,
  outcomeBadge,
  problem,
  select,
  shown,
  stateBadge,
  table,
  tabs,
  when,
} from "../parts.js";
import { amend, amended, jobLink } from "../route.js";
import { withQuery } from "../server.js";
import { use } from "../sources.js";

const pageSize = 50;
// The history counts no further.
const mostCounted = 100_000;
const periods = [
  ["1", "Last day"],
  ["7", "Last week"],
  ["31", "Last month"],
  ["366", "Last year"],
  ["all", "All time"],
];

const nameCell = (job, remark) => [
  h("a", { href: jobLink(job.id), tabindex: -1, title: job.name }, job.name),
  remark && h("p.note", { title: remark }, remark),
];

const column = {
  id: { title: "Job", sort: "id", cell: (job) => idLink(job.id) },
  user: { title: "User", sort: "user", class: "minor", cell: (job) => job.user },
  queue: { title: "Queue", sort: "queue", class: "minor", cell: (job) => job.queue },
  cores: { title: "Cores", sort: "cores", class: "number minor", cell: (job) => job.cores > 0 && number(job.cores) },
  state: { title: "State", sort: "state", cell: (job) => stateBadge(job.state) },
  progress: { title: "Progress", sort: "elapsed", class: "progress minor", cell: progress },
};

function progress({ tally, state, elapsed = 0, walltime }) {
  if (tally) return [`${number(tally.ended)} of ${number(tally.total)} ended`, meter(tally.ended, tally.total)];
  if (state !== "R" && state !== "S") return h("span.note", walltime > 0 && `asks for ${duration(walltime)}`);
  return walltime ? [`${duration(elapsed)} of ${duration(walltime)}`, meter(elapsed, walltime)] : duration(elapsed);
}

const currentColumns = [
  column.id,
  {
    title: "Name",
    sort: "name",
    class: "name",
    cell: (job) => nameCell(job, job.comment?.replace(/^Not Running: /, "")),
  },
  column.user,
  column.queue,
  column.state,
  column.cores,
  column.progress,
  { title: "Submitted", class: "number minor", cell: (job) => when(job.submitted) },
];

const pastColumns = [
  column.id,
  {
    title: "Name",
    sort: "name",
    class: "name",
    cell: (job) => nameCell(job, job.outcome !== "succeeded" && job.reason),
  },
  column.user,
  column.queue,
  { title: "Outcome", sort: "outcome", cell: (job) => outcomeBadge(job.outcome) },
  column.cores,
  { title: "Ran for", sort: "walltime", class: "number minor", cell: (job) => job.started && duration(job.walltime) },
  { title: "Memory", sort: "memory", class: "number minor", cell: (job) => job.memory > 0 && size(job.memory) },
  { title: "Ended", sort: "ended", class: "number minor", cell: (job) => when(job.ended) },
];

// currentJobsTable is the short form, for a part of another view.
export function currentJobsTable(jobs) {
  const columns = [column.id, { title: "Name", class: "name", cell: nameCell }, column.state, column.progress];
  return table(columns, jobs, { key: (job) => job.id });
}

export function jobsView(query, overview) {
  const { stage = "", search = "", queue = "" } = query;
  const isPast = stage === "past";
  const mine = !overview.sees_all || (query.who ?? (overview.operator ? "all" : "mine")) === "mine";
  const columns = isPast ? pastColumns : currentColumns;
  const sort = columns.find((c) => c.sort && c.sort === query.sort)?.sort ?? (isPast ? "ended" : "id");
  const order = { sort, direction: query.direction === "ascending" ? "ascending" : "descending" };
  const page = Math.max(parseInt(query.page, 10) || 1, 1);
  const paging = { descending: order.direction === "descending", offset: (page - 1) * pageSize, limit: pageSize };
  const concerns = (event) => event.job && (!mine || event.job.user === overview.user);

  const chosen = isPast ? { limit: "0" } : { stage, sort, ...paging };
  const current = use(withQuery("v1/listing", { search, queue, user: mine && overview.user, ...chosen }), {
    name: isPast ? "counts" : "current",
    changedBy: concerns,
    seconds: 5,
  });
  const wanted = { search, queue, mine, failed: Boolean(query.failed), since: since(query.days), count: true };
  const source = !isPast
    ? current
    : use(withQuery("v1/history", { ...wanted, order: sort, ...paging }), {
        name: "past",
        changedBy: (event) => concerns(event) && event.job.state === "C",
        seconds: 60,
      });

  const { running, waiting } = current.value ?? {};
  const stages = [
    ["", "Current", current.value && running + waiting],
    ["running", "Running", running],
    ["waiting", "Waiting", waiting],
    ["past", "Past"],
  ];
  const list = ({ jobs, total = 0, incomplete }) => [
    incomplete && problem(incomplete),
    jobs.length ? table(columns, jobs, { key: (job) => job.id, order }) : nothing(query, mine, overview, page),
    pager(page, jobs.length, total, isPast && total >= mostCounted),
  ];
  const content = [
    h("div.title", h("h1", "Jobs"), tabs("Stage", "stage", stage, stages, { page: "", find: "" })),
    filters(query, mine, overview),
    h("section.card", { id: "jobs", "aria-busy": Boolean(source.loading) }, shown(source, list)),
  ];
  return { title: "Jobs", content };
}

// since changes only once an hour, and the request with it.
function since(days = "7") {
  return days !== "all" && Math.floor(now() / 3600) * 3600 - days * 86400;
}

let typing;

function filters(query, mine, overview) {
  const set = (name) => (value) => amend({ [name]: value, page: "" });
  const oninput = ({ target }) => {
    clearTimeout(typing);
    typing = setTimeout(() => target.isConnected && set("search")(target.value), 150);
  };
  const queues = [["", "All queues"], ...overview.queues.map(({ name }) => [name, name])];
  return h(
    "div.tools",
    { role: "search" },
    h("input.grows", {
      id: "search",
      type: "search",
      value: query.search ?? "",
      oninput,
      maxlength: 100,
      autocomplete: "off",
      placeholder: "Search by id, name, user or queue",
      "aria-label": "Search",
      "aria-keyshortcuts": "/",
    }),
    overview.sees_all &&
      select(
        "Whose jobs",
        mine ? "mine" : "all",
        [
          ["mine", "My jobs"],
          ["all", "Everyone's"],
        ],
        set("who"),
      ),
    select("Queue", query.queue ?? "", queues, set("queue")),
    query.stage === "past" && [
      select("Period", query.days ?? "7", periods, set("days")),
      checkbox("Failed only", Boolean(query.failed), set("failed")),
    ],
  );
}

function nothing({ search, queue, failed, stage, days }, mine, overview, page) {
  const offer = (changes, words) => [" ", h("a", { href: amended({ ...changes, page: "" }) }, words)];
  if (page > 1) return empty("This page has no jobs any more.", offer({}, "Go to the first."));
  const filtered = search || queue || (failed && stage === "past");
  const absent = { running: "is running", waiting: "is waiting", past: "has ended in this period" }[stage];
  return empty(
    `No job ${mine ? "of yours " : ""}${filtered ? "matches" : (absent ?? "is waiting or running")}.`,
    filtered && offer({ search: "", queue: "", failed: "" }, "Clear the filters."),
    mine && overview.sees_all && offer({ who: "all" }, "Show everyone's."),
    stage === "past"
      ? days !== "all" && offer({ days: "all" }, "Look further back.")
      : offer({ stage: "past" }, "Show past jobs."),
  );
}

function pager(page, shownJobs, total, hasMore) {
  if (!shownJobs) return null;
  const first = (page - 1) * pageSize + 1;
  const turn = (words, by, possible) =>
    h("button.button", { "aria-disabled": !possible, onclick: () => possible && amend({ page: page + by }) }, words);
  return h(
    "footer.pager",
    h("span.note", `${number(first)}–${number(first + shownJobs - 1)} of ${number(total)}${hasMore ? " or more" : ""}`),
    total > pageSize && [turn("Previous", -1, page > 1), turn("Next", 1, hasMore || page * pageSize < total)],
  );
}
