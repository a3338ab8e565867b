// Views name the answers that they show, and this file keeps those fresh: when the event stream tells of a change, and
// otherwise from time to time. A hidden tab asks for nothing.

import { redraw } from "./dom.js";
import { address, codes, get, isOutage, parse } from "./server.js";

const sources = new Map();
const retryMillis = 2000;

// use returns { value, failure, loading } for a path, and fetches it if it is new.
//   seconds: how old the value may get.
//   changedBy: whether an event makes it stale.
//   patience: the seconds without an answer after which the server counts as away.
//   name: paths of one name follow each other, and the last one's value is shown until the next has come.
export function use(path, { seconds = 15, changedBy = () => false, patience = Infinity, name = path } = {}) {
  const source = sources.get(name) ?? {};
  sources.set(name, Object.assign(source, { seconds, changedBy, patience, used: true }));
  if (source.path !== path) {
    source.path = path;
    source.loading = true;
    load(source);
  }
  return source;
}

// forgetUnused drops what the last drawing of the page did not use.
export function forgetUnused() {
  for (const [name, source] of sources) {
    if (!source.used) {
      source.request?.abort();
      sources.delete(name);
    }
    source.used = false;
  }
}

// refresh fetches everything again at once, as after an action.
export function refresh() {
  sources.forEach(load);
}

// outage returns why what is shown may be out of date, if it may.
export function outage() {
  return [...sources.values()].find((source) => source.used && isOutage(source.failure))?.failure;
}

async function load(source) {
  source.request?.abort();
  const request = new AbortController();
  const began = performance.now();
  Object.assign(source, { request, began, stale: false });
  const outcome = await get(source.path, { signal: request.signal }).then(
    (value) => ({ value, failure: null }),
    (failure) => ({ value: isOutage(failure) && !source.loading ? source.value : null, failure }),
  );
  if (request.signal.aborted) return;
  const loaded = performance.now();
  // A costly answer is asked for less often, so that open pages cannot keep a busy server busier.
  const restsUntil = loaded + Math.max(700, 10 * (loaded - began));
  Object.assign(source, outcome, { request: null, loading: false, loaded, restsUntil });
  redraw();
}

function isDue(source, now) {
  if (source.request) return false;
  const age = now - source.loaded;
  if (isOutage(source.failure)) return age > retryMillis;
  // The history says so while it catches up.
  const isPartial = source.value?.incomplete && age > 2 * retryMillis;
  return now > source.restsUntil && (source.stale || isPartial || age > source.seconds * 1000);
}

let stream = null;
let nextTry = 0;

export const isLive = () => stream?.readyState === EventSource.OPEN;

function markStale(isChanged) {
  for (const source of sources.values()) source.stale ||= isChanged(source);
}

function listen() {
  stream = new EventSource(address("v1/events"));
  // A new stream resumes nothing, so anything may have changed before it.
  for (const type of ["ready", "resync"]) stream.addEventListener(type, () => markStale(() => true));
  for (const type of ["job", "node", "config"]) {
    stream.addEventListener(type, (message) => {
      const event = parse(message.data);
      markStale((source) => source.changedBy(event));
    });
  }
  stream.onopen = redraw;
  stream.onerror = () => {
    hangUp();
    nextTry = performance.now() + retryMillis;
    markStale(() => true);
  };
}

function hangUp() {
  stream?.close();
  stream = null;
  redraw();
}

// A browser has only six connections to one port, so a hidden tab gives up its own.
document.addEventListener("visibilitychange", hangUp);

setInterval(() => {
  if (document.hidden) return;
  const now = performance.now();
  if (!stream && now > nextTry) listen();
  for (const source of sources.values()) {
    if (isDue(source, now)) load(source);
    if (source.request && !source.failure && now - source.began > source.patience * 1000) {
      source.failure = { code: codes.noServer };
      redraw();
    }
  }
}, 250);
