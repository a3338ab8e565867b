// The pieces that several views are made of.

import { h } from "./dom.js";
import { capitalized, exactly, moment, number, outcomes, shortID, states } from "./format.js";
import { amend, amended, jobLink } from "./route.js";
import { isOutage } from "./server.js";

export function card(id, title, tools, ...content) {
  return h("section.card", { id, key: id, "aria-label": title }, h("header", h("h2", title), tools), content);
}

export const note = (...content) => h("p.note", content);
export const empty = (...content) => h("p.empty", content);
export const problem = (message) => h("p.problem", { role: "alert" }, capitalized(message));
export const badge = (words, tone) => h("span.badge", { class: tone }, words);
export const stateBadge = (letter) => badge(...(states[letter] ?? [letter, "quiet"]));
export const outcomeBadge = (outcome) => badge(...(outcomes[outcome] ?? [outcome, "quiet"]));
export const when = (time) => h("time", { title: exactly(time) }, moment(time));
export const idLink = (id) => h("a.id", { href: jobLink(id) }, shortID(id));

// shown draws a source's value, or else says why there is none.
export function shown(source, draw) {
  if (source.value) return draw(source.value);
  if (isOutage(source.failure)) return empty("This will be shown when the connection is back.");
  return source.failure ? problem(source.failure.message) : h("p.empty.loading", "Loading…");
}

export function meter(part, whole, color) {
  const style = { width: `${whole > 0 ? Math.min((100 * part) / whole, 100) : 0}%`, background: color };
  return h("span.meter", { "aria-hidden": true }, h("span", { style }));
}

export const figure = (label, value, ...below) => h("div.figure", h("h2", label), h("strong", value), below);

// facts lists pairs of a name and a value, and leaves out those without a value.
export function facts(...pairs) {
  const known = pairs.filter(([, value]) => value);
  return h(
    "dl.facts",
    known.map(([name, value]) => h("div", h("dt", name), h("dd", value))),
  );
}

// tabs sets one parameter of the address. Each option is a value, its words and perhaps a count.
export function tabs(label, parameter, chosen, options, alsoChange = {}) {
  const tab = ([value, words, count]) =>
    h(
      "a",
      { href: amended({ ...alsoChange, [parameter]: value }), "aria-current": value === chosen },
      words,
      count != null && h("span.count", number(count)),
    );
  return h("nav.tabs", { "aria-label": label }, options.map(tab));
}

export function select(label, chosen, options, choose) {
  return h(
    "select",
    { "aria-label": label, value: chosen, onchange: (event) => choose(event.target.value) },
    options.map(([value, words]) => h("option", { value }, words)),
  );
}

export const checkbox = (label, checked, set) =>
  h("label.check", h("input", { type: "checkbox", checked, onchange: (event) => set(event.target.checked) }), label);

// table takes columns of { title, cell, class, sort }. Those with a sort key get a button if the order is given.
export function table(columns, rows, { key, order } = {}) {
  const row = (item) =>
    h(
      "tr",
      { key: key?.(item) },
      columns.map((column) => h("td", { class: column.class }, column.cell(item))),
    );
  return h(
    "div.scrolls",
    h(
      "table",
      h(
        "thead",
        h(
          "tr",
          columns.map((column) => heading(column, order)),
        ),
      ),
      h("tbody", rows.map(row)),
    ),
  );
}

function heading(column, order) {
  if (!order || !column.sort) return h("th", { scope: "col", class: column.class }, column.title);
  const direction = order.sort === column.sort ? order.direction : null;
  const onclick = () =>
    amend({ sort: column.sort, direction: direction === "ascending" ? "descending" : "ascending", page: "" });
  return h("th", { scope: "col", class: column.class, "aria-sort": direction }, h("button", { onclick }, column.title));
}

// cells holds many small links. It is one stop for the Tab key, and the arrow keys move within it.
export function cells(selector, label, items, draw) {
  return h(
    selector,
    { role: "group", "aria-label": label, onkeydown: moveAmongCells },
    items.map((item, place) => draw(item, { tabindex: place === 0 ? 0 : -1 })),
  );
}

function moveAmongCells(event) {
  const all = [...event.currentTarget.children];
  const perRow = all.filter((cell) => cell.offsetTop === all[0].offsetTop).length;
  const step = { ArrowLeft: -1, ArrowRight: 1, ArrowUp: -perRow, ArrowDown: perRow }[event.key];
  if (!step || event.altKey) return;
  event.preventDefault();
  all[all.indexOf(event.target) + step]?.focus();
}

// legend lists what colours mean. Each entry has words, and a class or a color.
export function legend(entries) {
  const item = (entry) =>
    h("li", h("i.swatch", { class: entry.class, style: { background: entry.color } }), entry.words);
  return h("ul.legend", entries.map(item));
}

// backendColor keeps a backend's colour the same in all views.
export function backendColor(overview, name) {
  const place = overview.backends.findIndex((backend) => backend.name === name);
  if (place === 0) return "var(--native)";
  if (place > 0) return `var(--slurm-${1 + ((place - 1) % 3)})`;
  return name === "torque" ? "var(--former)" : "var(--slurm-1)";
}

const levels = { exact: "good", approximated: "warning", ignored: "quiet", refused: "bad" };

export function findingList(findings) {
  const item = (finding) =>
    h(
      "li",
      badge(finding.level, levels[finding.level]),
      h(
        "div",
        h("code", finding.subject),
        finding.position?.line > 0 && h("span.note", ` line ${finding.position.line}`),
        h("p", finding.reason),
      ),
    );
  return h("ul.findings", findings.map(item));
}
