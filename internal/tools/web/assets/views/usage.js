// Use over time: what the history has of finished jobs, together with what running jobs have used so far.

import { bars } from "../chart.js";
import { clock, day, number, sum, weekday } from "../format.js";
import { backendColor, card, empty, note, problem, shown, tabs } from "../parts.js";
import { withQuery } from "../server.js";
import { use } from "../sources.js";
import { distinctNodes } from "./nodes.js";

const stepSeconds = { hour: 3600, day: 86400, week: 7 * 86400 };

// useByBackend returns the source of the last steps' core-hours.
export function useByBackend(overview, step, steps) {
  const since =
    (Math.floor(overview.time / 3600) + 1) * 3600 - (step === "hour" ? steps : steps + 1) * stepSeconds[step];
  const changedBy = (event) => event.job?.state === "C";
  return use(withQuery("v1/usage", { by: "backend", step, since }), {
    changedBy,
    seconds: 60,
    name: `${step} ${steps}`,
  });
}

// periodsOf gives the backends, and for each of the last steps its start, its length so far and their core-hours.
export function periodsOf(usage, overview, step, steps) {
  const length = stepSeconds[step];
  // The rows begin where the server's time zone says. Rounding allows for a change to summer time.
  const anchor = usage.rows.at(-1)?.start ?? localStart(overview.time, step);
  const last = anchor + length * Math.floor((overview.time - anchor) / length);
  const running = overview.backends.filter((backend) => backend.running);
  const names = [...new Set([...usage.rows.map((row) => row.name), ...running.map((backend) => backend.name)])];
  // From the bottom up, backends come in the order in which a site moves through them.
  const rank = (name) => ["native", "torque"].indexOf(name);
  names.sort((a, b) => rank(b) - rank(a) || a.localeCompare(b));

  const periods = Array.from({ length: steps }, (_, place) => {
    const start = last - (steps - 1 - place) * length;
    const end = Math.min(start + length, overview.time);
    const rows = usage.rows.filter((row) => Math.round((row.start - start) / length) === 0);
    const soFar = ({ since, cores }) => (cores * Math.max(end - Math.max(since, start), 0)) / 3600;
    const hoursOf = (name) =>
      sum(
        rows.filter((row) => row.name === name),
        (row) => row.core_hours,
      ) + sum(running.find((backend) => backend.name === name)?.running ?? [], soFar);
    const jobs = sum(rows, (row) => row.jobs);
    return { start: rows[0]?.start ?? start, seconds: Math.max(end - start, 1), hours: names.map(hoursOf), jobs };
  });
  return { series: names.map((name) => ({ words: name, color: backendColor(overview, name) })), periods };
}

function localStart(time, step) {
  const date = new Date(time * 1000);
  date.setMinutes(0, 0, 0);
  if (step !== "hour") date.setHours(0);
  if (step === "week") date.setDate(date.getDate() - ((date.getDay() + 6) % 7));
  return date / 1000;
}

export function caveats(usage) {
  return [usage.own_only && note("Only your own jobs are counted."), usage.incomplete && problem(usage.incomplete)];
}

const spans = new Map([
  ["day", { step: "hour", steps: 24, short: clock, label: clock }],
  [
    "week",
    { step: "hour", steps: 7 * 24, tickEvery: 24, short: weekday, label: (time) => `${weekday(time)} ${clock(time)}` },
  ],
  ["month", { step: "day", steps: 30, short: day, label: day }],
]);

export function useOverTime(query, overview) {
  const span = spans.has(query.span) ? query.span : "day";
  const { step, steps, tickEvery, short, label } = spans.get(span);
  const choice = tabs(
    "Period",
    "span",
    span,
    [...spans.keys()].map((name) => [name, name]),
  );
  return card(
    "use",
    "Use over time",
    choice,
    shown(useByBackend(overview, step, steps), (usage) => {
      const { series, periods } = periodsOf(usage, overview, step, steps);
      if (!series.length) return [empty(`No job has run in the last ${span}.`), caveats(usage)];
      const columns = periods.map(({ start, seconds, hours }) => ({
        label: label(start),
        short: short(start),
        values: hours.map((amount) => (amount * 3600) / seconds),
      }));
      const cores = sum(distinctNodes(overview), (node) => node.cores);
      const limit = !usage.own_only && cores > 0 ? { value: cores, words: "all cores now" } : null;
      return [bars({ title: "Mean cores in use", series, columns, format: number, limit, tickEvery }), caveats(usage)];
    }),
  );
}
