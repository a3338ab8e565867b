// How much of the site's work runs on each backend, week by week.

import { bars } from "../chart.js";
import { h } from "../dom.js";
import { day, number, percent, sum } from "../format.js";
import { card, empty, figure, meter, note, shown, table, tabs } from "../parts.js";
import { caveats, periodsOf, useByBackend } from "./usage.js";

const spans = [
  ["13", "3 months"],
  ["26", "6 months"],
  ["52", "1 year"],
  ["104", "2 years"],
];

export function migrationView(query, overview) {
  const span = spans.some(([weeks]) => weeks === query.weeks) ? query.weeks : "26";
  const content = [
    h("div.title", h("h1", "Migration"), tabs("Period", "weeks", span, spans)),
    shown(useByBackend(overview, "week", Number(span)), (usage) => report(usage, overview, Number(span))),
  ];
  return { title: "Migration", content };
}

function report(usage, overview, weeks) {
  const { series, periods } = periodsOf(usage, overview, "week", weeks);
  if (!series.length) {
    return [
      empty("No job has run in this period. A manager can load the old server's accounting logs."),
      caveats(usage),
    ];
  }
  const columns = (valuesOf) =>
    periods.map((week) => ({
      label: `Week of ${day(week.start)}`,
      short: day(week.start),
      values: valuesOf(week.hours),
    }));
  const parts = (hours) => hours.map((amount) => (100 * amount) / (sum(hours) || 1));
  const thisWeek = periods.at(-1).hours;
  const queuesOf = (name) => overview.queues.filter((queue) => queue.backend === name).map((queue) => queue.name);
  const backendFigure = ({ words, color }, layer) =>
    figure(
      `On ${words} this week`,
      percent(thisWeek[layer], sum(thisWeek)),
      meter(thisWeek[layer], sum(thisWeek), color),
      note(queuesOf(words).length ? `Queues: ${queuesOf(words).join(", ")}` : "No queue leads there now"),
    );
  return [
    h("div.figures", series.map(backendFigure)),
    caveats(usage),
    h(
      "div.columns",
      card(
        "parts",
        "Each backend's part",
        null,
        bars({
          title: "Percent of core-hours",
          series,
          columns: columns(parts),
          top: 100,
          format: (part) => percent(part, 100),
        }),
      ),
      card(
        "work",
        "Work done",
        null,
        bars({ title: "Core-hours", series, columns: columns((hours) => hours), format: number }),
      ),
    ),
    card("weeks", "Week by week", note("Core-hours"), weekTable(series, periods)),
  ];
}

function weekTable(series, periods) {
  const backendColumn = ({ words }, layer) => ({
    title: words,
    class: "number",
    cell: ({ hours }) =>
      hours[layer] > 0
        ? [number(hours[layer]), h("span.part", percent(hours[layer], sum(hours)))]
        : h("span.part", "–"),
  });
  const columns = [
    { title: "Week of", cell: (week) => day(week.start) },
    ...series.map(backendColumn),
    { title: "Jobs ended", class: "number minor", cell: (week) => number(week.jobs) },
  ];
  const first = periods.findIndex((week) => sum(week.hours) > 0);
  return table(columns, periods.slice(first).reverse());
}
