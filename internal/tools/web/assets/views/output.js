// A job's output as it grows.

import { h, redraw } from "../dom.js";
import { card, empty, note, tabs } from "../parts.js";
import { bytesOf, Failure, isOutage, jobPath, open, parse, unreachable, withQuery } from "../server.js";

const firstLines = 1000;
const mostCharacters = 500_000;
const retryMillis = 3000;

// Follower reads one stream of one job, and goes on from where it was after a break.
class Follower {
  // blocks hold whole lines and never change, so a selection in them lasts. rest is the unfinished line.
  blocks = [];
  rest = "";
  atEnd = true;

  constructor(id, stderr, name) {
    Object.assign(this, { id, stderr, name });
  }

  // resume does nothing while a request is under way, or after the end.
  resume() {
    if (this.request || this.done || document.hidden) return;
    const request = new AbortController();
    this.request = request;
    this.read(request.signal).catch((failure) => {
      if (request.signal.aborted) return;
      this.failure = failure;
      redraw();
      setTimeout(() => {
        if (this.request === request) this.pause();
        redraw();
      }, retryMillis);
    });
  }

  pause() {
    this.request?.abort();
    this.request = null;
  }

  async read(signal) {
    const from = this.run ? { run: this.run, offset: this.offset } : { lines: firstLines };
    const response = await open(withQuery(jobPath(this.id, "output"), { follow: true, stderr: this.stderr, ...from }), {
      signal,
    });
    const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
    for (let unread = ""; !this.done;) {
      const { value, done } = await reader.read().catch(unreachable);
      if (done) unreachable();
      const lines = (unread + value).split("\n");
      unread = lines.pop();
      lines.forEach((line) => this.take(parse(line)));
      redraw();
    }
  }

  take({ state, run, offset, data = "", last, error }) {
    if (error) throw new Failure(error);
    Object.assign(this, { state, done: last, failure: null });
    if (!run) return;
    if (run !== this.run) Object.assign(this, { run, blocks: [], rest: "", decoder: new TextDecoder(), cut: false });
    const bytes = bytesOf(data);
    this.cut ||= offset > 0 && !this.blocks.length && !this.rest;
    this.offset = offset + bytes.length;
    this.append(this.decoder.decode(bytes, { stream: !last }));
  }

  append(text) {
    const all = this.rest + text;
    const end = all.lastIndexOf("\n") + 1;
    if (end > 0) this.blocks.push({ key: this.offset, text: plain(all.slice(0, end)) });
    this.rest = all.slice(end).slice(-mostCharacters);
    let characters = this.blocks.reduce((total, block) => total + block.text.length, 0);
    while (this.blocks.length > 1 && (characters > mostCharacters || this.blocks.length > 2 * firstLines)) {
      characters -= this.blocks.shift().text.length;
      this.cut = true;
    }
  }
}

// plain drops a terminal's colour codes, and of a line that redraws itself keeps the last form.
function plain(text) {
  const lastForm = (line) => line.split("\r").findLast(Boolean) ?? "";
  return text
    .replace(/\x1b\[[0-9;?]*[A-Za-z]/g, "")
    .split("\n")
    .map(lastForm)
    .join("\n");
}

let follower = null;

document.addEventListener("visibilitychange", () => follower?.pause());

// stopUnusedOutput ends the stream if the last drawing of the page did not show it.
export function stopUnusedOutput() {
  if (follower?.used) {
    follower.used = false;
  } else {
    follower?.pause();
    follower = null;
  }
}

export function outputCard(job, { stream = "" }) {
  const name = `${job.id} ${stream}`;
  if (follower?.name !== name) {
    follower?.pause();
    follower = new Follower(job.id, stream === "errors", name);
  }
  // A job that has ended may be run again.
  if (follower.sawEnd && !job.completed) Object.assign(follower, { done: false, request: null });
  Object.assign(follower, { used: true, sawEnd: Boolean(follower.done && job.completed) });
  follower.resume();
  return card(
    "output",
    "Output",
    tabs("Stream", "stream", stream, [
      ["", "output"],
      ["errors", "errors"],
    ]),
    text(follower),
  );
}

function text(shown) {
  const { blocks, rest, failure, state, cut } = shown;
  const trouble = failure && !isOutage(failure) && `The output cannot be shown: ${failure.message}`;
  if (!blocks.length && !rest) {
    const words = {
      waiting: "It will show here once the job starts.",
      running: "Nothing yet.",
      finished: "The job wrote nothing here.",
    };
    return empty(trouble || (words[state] ?? "Loading…"));
  }
  const onscroll = ({ target }) => {
    shown.atEnd = target.scrollHeight - target.scrollTop - target.clientHeight < 20;
  };
  const keepAtEnd = (box) => {
    if (shown.atEnd) box.scrollTop = box.scrollHeight;
  };
  return [
    h(
      "pre.code.output",
      { key: shown.name, tabindex: 0, "aria-label": "Output", onscroll, drawn: keepAtEnd },
      blocks.map((block) => h("span", { key: block.key }, block.text)),
      h("span", { key: "rest" }, plain(rest)),
    ),
    trouble ? note(trouble) : cut && note("This is the end of the output. qpeek shows all of it."),
  ];
}
