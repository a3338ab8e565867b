// One job, array or element, whether it waits, runs or has long ended.

import { h } from "../dom.js";
import { capitalized, count, duration, moment, shortID, size, sum } from "../format.js";
import {
  badge,
  card,
  empty,
  facts,
  findingList,
  idLink,
  note,
  outcomeBadge,
  shown,
  stateBadge,
  when,
} from "../parts.js";
import { jobLink, link, nodeLink } from "../route.js";
import { codes, historyPath, jobPath } from "../server.js";
import { use } from "../sources.js";
import { arrayCard } from "./array.js";
import { controls } from "./controls.js";
import { outputCard } from "./output.js";
import { resourcesCard } from "./resources.js";

const numberOf = (id) => parseInt(id, 10);

export function jobView({ id = "", ...query }, overview) {
  const changedBy = (event) => event.job && numberOf(event.job.id) === numberOf(id);
  const outlook = use(jobPath(id || "none", "outlook"), { changedBy, seconds: 5 });
  if (!outlook.value) {
    const words = {
      [codes.unknownJob]: "The server knows no such job, and its history has none.",
      [codes.unauthorized]: "This job is another user's, and this site shows users only their own.",
    }[outlook.failure?.code];
    const back = h("a", { href: link("jobs") }, "Go to the jobs.");
    return { title: `Job ${id}`, content: [h("h1", `Job ${id}`), words ? empty(words, " ", back) : shown(outlook)] };
  }

  const { job } = outlook.value;
  const isArray = job.id.includes("[]");
  const isOwn = job.user === overview.user;
  const mayControl = isOwn || overview.operator;
  const follow = (path) => use(path, { changedBy, seconds: job.completed ? 60 : 15 });
  // There are details while qstat shows the job, and a past once it or one of its elements has ended.
  const details = follow(jobPath(job.id, "details")).value;
  const past = job.completed || isArray ? follow(historyPath(job.id)).value : null;
  const findings = details?.findings ?? past?.findings;
  const trace = mayControl ? follow(jobPath(job.id, "trace?days=1")).value : null;
  const known = { ...outlook.value, details, past, isArray, isOwn };

  const content = [
    h(
      "div.title",
      h(
        "div.names",
        h("h1", job.name),
        past?.job.outcome && job.completed ? outcomeBadge(past.job.outcome) : stateBadge(job.state),
        h(
          "span.note",
          job.id,
          /\[\d/.test(job.id) && [", of ", h("a", { href: jobLink(`${numberOf(id)}[]`) }, "an array")],
        ),
      ),
      mayControl && controls(known, overview),
    ),
    h(
      "div.split",
      h(
        "div.stack",
        isArray && arrayCard(known),
        (job.section === "idle" || job.section === "blocked") && waitCard(known),
        job.completed && past && !isArray ? endCard(past) : null,
        !isArray && job.started && resourcesCard(known),
        !isArray && isOwn && (job.started || !job.completed) && outputCard(job, query),
        mayControl && scriptCard(job, isOwn),
        !isOwn && note("A job's output is shown only to its owner, and its script also to managers."),
      ),
      h(
        "div.stack",
        card("about", "About", null, about(known)),
        dependencies(details),
        findings?.length > 0 && card("findings", "Findings", null, findingList(findings)),
        card("story", "Story", null, story(known, trace)),
      ),
    ),
  ];
  return { title: `${shortID(job.id)} ${job.name}`, content };
}

const certainties = {
  reserved: "Its nodes are reserved for then. It starts sooner if other jobs end early.",
  estimated: "This is an estimate, by the walltimes of the jobs ahead.",
  rough: "This is a rough estimate, which leaves out some of the jobs ahead.",
  not_before: "That is its own start time, at which it joins the line.",
};

function forecastBox({ start, certainty }, time) {
  const words = start > time ? `Should start in ${duration(start - time)}, at ${moment(start)}` : "Should start now";
  return h("div.forecast", h("strong", words), note(certainties[certainty]));
}

function waitCard({ job, advice = [], offers = [], time, isArray }) {
  const { forecast, waits = [] } = job;
  const offer = ({ hosts, obstacle }) => h("li", `${count(hosts.length, "node")}: ${obstacle ?? "free for it now"}`);
  return card(
    "wait",
    isArray ? "Why elements wait" : "Why it waits",
    null,
    waits.length ? waits.map((wait) => h("p.lead", capitalized(wait.reason))) : h("p.lead", "It waits for its turn."),
    forecast ? forecastBox(forecast, time) : note("No start can be foreseen yet."),
    offers.length > 0 && h("ul.plain", offers.map(offer)),
    advice.length > 0 &&
      h(
        "div",
        h("h3", "What would help"),
        h(
          "ul.plain",
          advice.map((words) => h("li", words)),
        ),
      ),
  );
}

function endCard({ job, fit }) {
  return card(
    "end",
    "How it ended",
    job.exit_status != null && note(`Exit status ${job.exit_status}`),
    h("p.lead", capitalized(job.reason)),
    fit && h("p", "This would have fitted: ", h("code", `-l ${fit}`)),
  );
}

function about({ job, handle, resources = [], comment, past, isArray }) {
  const hosts = job.allocated?.map((share) => share.host) ?? past?.job.hosts ?? [];
  const hostLink = (host) => [h("a", { href: nodeLink(host) }, host), " "];
  const gpus = sum(job.allocated ?? [], (share) => share.gpus);
  return facts(
    ["User", job.user],
    ["Account", job.account],
    ["Queue", job.queue],
    ["QOS", job.qos],
    ["Backend", job.backend && (handle ? `${job.backend}, as job ${handle}` : job.backend)],
    [
      isArray ? "Each has" : "Size",
      job.processors > 0 && [count(job.processors, "core"), gpus > 0 && `, ${count(gpus, "GPU")}`],
    ],
    [
      "Nodes",
      hosts.length > 0 && [hosts.slice(0, 12).map(hostLink), hosts.length > 12 && `and ${hosts.length - 12} more`],
    ],
    ["Asked for", resources.length > 0 && h("code", resources.map(({ name, value }) => `${name}=${value}`).join(", "))],
    ["Comment", !job.completed && comment],
  );
}

const conditions = { after: "to start", afterok: "to succeed", afternotok: "to fail", afterany: "to end" };

function dependencies(details) {
  const { after = [], before = [] } = details ?? {};
  const most = 30;
  const list = (links, words) =>
    links.length > 0 &&
    h(
      "ul.plain",
      links.slice(0, most).map((dependency) => h("li", words(dependency))),
      links.length > most && h("li", `and ${links.length - most} more`),
    );
  return (
    after.length + before.length > 0 &&
    card(
      "dependencies",
      "Dependencies",
      null,
      list(after, ({ id, type, met }) => [
        "Waits for ",
        idLink(id),
        ` ${conditions[type]} `,
        met && badge("met", "good"),
      ]),
      list(before, ({ id, type }) => [idLink(id), ` waits for this one ${conditions[type]}`]),
    )
  );
}

function story({ job, past }, trace) {
  const remarks = trace?.records.filter((record) => record.source === "S") ?? [];
  const waited = job.started - (job.eligible || job.submitted);
  const steps = [
    [job.submitted, "Submitted"],
    ...(past?.earlier_runs ?? []).map((run) => [run.started, `Started a run of ${duration(run.walltime)}`]),
    ...remarks.filter(({ time }) => !job.started || time < job.started).map(({ time, text }) => [time, text]),
    [job.started, waited > 0 ? `Started, after a wait of ${duration(waited)}` : "Started"],
    ...remarks.filter(({ time }) => time >= job.started).map(({ time, text }) => [time, text]),
    [job.completed, job.started ? `Ended, after ${duration(job.elapsed ?? 0)}` : "Ended"],
  ];
  const happened = steps.filter(([time]) => time).sort(([a], [b]) => a - b);
  return h(
    "ol.story",
    happened.map(([time, words]) => h("li", when(time), h("p", capitalized(words)))),
  );
}

const mostScriptCharacters = 200_000;

function scriptCard(job, isOwn) {
  const source = use(jobPath(job.id, "script"), { seconds: Infinity });
  if (!isOwn && source.failure) return null;
  if (source.failure?.code === codes.unknownJob) {
    return card("script", "Script", null, empty("A script is not kept once its job has left qstat."));
  }
  return card(
    "script",
    "Script",
    null,
    shown(source, ({ script = "", command }) => [
      h("pre.code", { tabindex: 0 }, command?.join(" ") ?? script.slice(0, mostScriptCharacters)),
      script.length > mostScriptCharacters && note(`This is the beginning of ${size(script.length)}.`),
    ]),
  );
}
