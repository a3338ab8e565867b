// Charts of amounts over time. The plot stretches to any width, and the labels are ordinary text beside it. Pointing at
// a place, or moving there with the arrow keys, shows its figures.

import { h, redraw } from "./dom.js";
import { sum } from "./format.js";
import { legend } from "./parts.js";

let pointed = {};

// bars draws stacked columns. Each has a label, a short label for the axis, and a value for each of the series.
export function bars({ title, series, columns, format, limit, top, tickEvery }) {
  top ??= roundedUp(Math.max(limit?.value ?? 0, ...columns.map((column) => sum(column.values))));
  const width = 100 / columns.length;
  const shapes = columns.map((column, place) =>
    column.values.map((value, layer) => {
      const height = (100 * value) / top;
      const y = 100 - (100 * sum(column.values.slice(0, layer))) / top - height;
      return h("rect", {
        x: (place + 0.1) * width,
        y,
        width: 0.8 * width,
        height,
        style: { fill: series[layer].color },
      });
    }),
  );
  const points = columns.map((column, place) => ({ ...column, x: (place + 0.5) * width }));
  const ticks = points.filter((_, place) => place % (tickEvery ?? Math.ceil(points.length / 5)) === 0);
  return frame({ title, series, format, limit, top, shapes, points, ticks });
}

// area draws one series, whose points each have a time in seconds and a value.
export function area({ title, series, samples, format, formatTime, limit, unit = 1 }) {
  const top = unit * roundedUp(Math.max(limit?.value ?? 0, ...samples.map((sample) => sample.value)) / unit);
  const end = Math.max(samples.at(-1).time, 1);
  const points = samples.map(({ time, value }) => ({
    x: (100 * time) / end,
    label: formatTime(time),
    values: [value],
  }));
  const corner = (point, x = point.x) => `${x},${100 - (100 * point.values[0]) / top}`;
  const line = `M${corner(points[0], 0)} L${points.map((point) => corner(point)).join(" ")}`;
  const shapes = [
    h("path.shade", { d: `${line} V100 H0 Z`, style: { fill: series.color } }),
    h("path.line", { d: line, style: { stroke: series.color } }),
  ];
  const ticks = [0, 50, 100].map((x) => ({ x, shift: x, short: formatTime((end * x) / 100) }));
  return frame({ title, series: [series], format, limit, top, shapes, points, ticks });
}

function roundedUp(value) {
  if (value <= 0) return 1;
  const unit = 10 ** Math.floor(Math.log10(value));
  return unit * [1.2, 1.6, 2, 3, 4, 5, 6, 8, 10].find((factor) => factor * unit >= value * 1.02 || factor === 10);
}

function frame({ title, series, format, limit, top, shapes, points, ticks }) {
  const point = pointed.title === title ? points[pointed.place] : null;
  const entry = ({ words, color }, layer) => ({
    color,
    words: point ? `${words} ${format(point.values[layer])}` : words,
  });
  return h(
    "figure.chart",
    h(
      "figcaption",
      { "aria-live": point && "polite" },
      h("span", point?.label ?? title),
      legend([...series.map(entry), ...(limit ? [{ class: "limit", words: limit.words }] : [])]),
    ),
    h(
      "div.scale",
      [top, top / 2, 0].map((value) => h("span", format(value))),
    ),
    h(
      "div.plot",
      { tabindex: 0, role: "img", "aria-label": title, ...pointing(title, points) },
      h(
        "svg",
        { viewBox: "0 0 100 100", preserveAspectRatio: "none" },
        h("path.rule", { d: "M0,0 H100 M0,50 H100 M0,100 H100" }),
        limit && h("path.limit", { d: `M0,${100 - (100 * limit.value) / top} H100` }),
        shapes,
        point && h("path.pointer", { d: `M${point.x},0 V100` }),
      ),
    ),
    h(
      "div.ticks",
      ticks.map(({ x, shift = 50, short }) => h("span", { style: { left: `${x}%`, translate: `-${shift}%` } }, short)),
    ),
  );
}

function pointing(title, points) {
  const point = (place) => {
    pointed = { title, place };
    redraw();
  };
  const nearest = (event) => {
    const box = event.currentTarget.getBoundingClientRect();
    const distances = points.map(({ x }) => Math.abs(x - (100 * (event.clientX - box.left)) / box.width));
    point(distances.indexOf(Math.min(...distances)));
  };
  return {
    onpointermove: nearest,
    onclick: nearest,
    onpointerleave: () => point(null),
    onfocus: () => point(points.length - 1),
    onblur: () => point(null),
    onkeydown: (event) => {
      const step = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
      if (step && points[pointed.place + step]) point(pointed.place + step);
    },
  };
}
