// Doing something: a question first where it cannot be undone, and then word of how it went.

import { h, redraw } from "./dom.js";
import { capitalized } from "./format.js";
import { isOutage } from "./server.js";
import { refresh } from "./sources.js";

let question = null;
let report = null;
let working = false;

// modal is a dialog that is open for as long as it is drawn.
export function modal(label, onclose, ...content) {
  const onclick = (event) => {
    const isOutside = event.target === event.currentTarget;
    if (isOutside) event.target.close();
  };
  const open = (dialog) => {
    if (!dialog.dataset.shown) dialog.showModal();
    dialog.dataset.shown = true;
  };
  return h("dialog", { key: label, "aria-label": label, onclose, onclick, drawn: open }, h("div", content));
}

export const closeModal = (event) => event.target.closest("dialog").close();

// action is a button. Its function perform returns the words for its success.
export function action({ words, warning, perform, tone }) {
  const onclick = () => {
    if (warning) question = { words, warning, perform };
    else carryOut(perform);
    redraw();
  };
  return h("button.button", { key: words, class: tone, "aria-disabled": working, onclick }, words);
}

export async function carryOut(perform) {
  if (working) return;
  working = true;
  const told = await perform().then(
    (words) => ({ words }),
    (failure) => ({
      failed: true,
      words: isOutage(failure)
        ? "There was no answer. Look whether it was done before you try again."
        : failure.message,
    }),
  );
  working = false;
  report = told;
  // A failure stays until it is dismissed.
  if (!told.failed) setTimeout(() => report === told && dismiss(), 5000);
  refresh();
  redraw();
}

function dismiss() {
  report = null;
  redraw();
}

export function drawReport() {
  return h(
    "div.reports",
    { role: "status" },
    report &&
      h(
        "p.report",
        { class: report.failed && "refused" },
        capitalized(report.words),
        h("button.close", { onclick: dismiss, "aria-label": "Dismiss" }, "×"),
      ),
  );
}

export function drawQuestion() {
  if (!question) return null;
  const { words, warning, perform } = question;
  const onclose = () => {
    question = null;
    redraw();
  };
  const agree = (event) => {
    closeModal(event);
    carryOut(perform);
  };
  return modal(
    words,
    onclose,
    h("h2", `${words}?`),
    h("p", warning),
    h(
      "footer",
      h("button.button", { onclick: closeModal }, "Cancel"),
      h("button.button.primary", { onclick: agree }, words),
    ),
  );
}
