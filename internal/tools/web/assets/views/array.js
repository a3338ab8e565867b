// An array's elements as a map. qstat knows those that wait and run, and the history those that have ended.

import { h } from "../dom.js";
import { count, number } from "../format.js";
import { card, cells, empty, legend, note } from "../parts.js";
import { jobLink } from "../route.js";

// A square that stands for several elements takes the first of these kinds that it has.
const kinds = ["failed", "running", "held", "queued", "removed", "succeeded"];
const mostSquares = 2000;

export function arrayCard({ job, details, past }) {
  const { squares, counts, each } = mapOf(details?.elements ?? {}, past?.array?.outcomes ?? []);
  const square = ({ first, last, index, kind }, props) => {
    const title = first === last ? `${index}: ${kind}` : `${first} to ${last}: ${index} is ${kind}`;
    return h("a", {
      ...props,
      class: kind,
      href: jobLink(job.id.replace("[]", `[${index}]`)),
      title,
    });
  };
  const present = kinds.filter((kind) => counts[kind]);
  return card(
    "elements",
    "Elements",
    each > 1 && note(`A square stands for ${count(each, "element")}`),
    squares.length
      ? cells(squares.length > 400 ? "div.squares" : "div.squares.large", "Elements", squares, square)
      : empty("Nothing is known of its elements."),
    legend(present.map((kind) => ({ class: kind, words: `${number(counts[kind])} ${kind}` }))),
    past?.array?.failed && h("p", "Did not succeed: ", h("code.clipped", past.array.failed)),
    past?.fit && h("p", "This would have fitted each: ", h("code", `-l ${past.fit}`)),
  );
}

// eachIndex reads ranges such as "1-9:2,20".
function eachIndex(ranges, visit) {
  for (const range of ranges.split(",").filter(Boolean)) {
    const [first, last = first, step = 1] = range.split(/[-:]/).map(Number);
    for (let index = first; index <= last; index += step) visit(index);
  }
}

let last = {};

// mapOf keeps its last answer, since a million elements take a while.
function mapOf(elements, outcomes) {
  const kindOf = (outcome) => ({ succeeded: "succeeded", deleted: "removed", dropped: "removed" })[outcome] ?? "failed";
  const { failed = "", removed = "", succeeded = "", ...unfinished } = elements;
  // Of two that name one index, the later is right.
  const groups = [
    ["failed", failed],
    ["removed", removed],
    ["succeeded", succeeded],
    ...outcomes.map(({ outcome, indexes }) => [kindOf(outcome), indexes]),
    ...Object.entries(unfinished),
  ];
  if (last.key !== String(groups)) last = { key: String(groups), map: divide(groups) };
  return last.map;
}

function divide(groups) {
  const kindAt = new Map();
  for (const [kind, ranges] of groups) eachIndex(ranges, (index) => kindAt.set(index, kind));
  const indexes = Uint32Array.from(kindAt.keys()).sort();
  const each = Math.ceil(indexes.length / mostSquares);
  const squares = [];
  const counts = {};
  indexes.forEach((index, place) => {
    const kind = kindAt.get(index);
    counts[kind] = (counts[kind] ?? 0) + 1;
    if (place % each === 0) squares.push({ first: index, index, kind });
    const square = squares.at(-1);
    square.last = index;
    if (kinds.indexOf(kind) < kinds.indexOf(square.kind)) Object.assign(square, { index, kind });
  });
  return { squares, counts, each };
}
