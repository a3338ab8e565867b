// Numbers, times and states in words. Times are seconds since the epoch, and are shown in the browser's zone.

export const now = () => Date.now() / 1000;

const fewDecimals = new Intl.NumberFormat("en", { maximumFractionDigits: 1 });
const smallAmounts = new Intl.NumberFormat("en", { maximumSignificantDigits: 2 });

export function number(value) {
  return value < 1 ? smallAmounts.format(value) : fewDecimals.format(value < 100 ? value : Math.round(value));
}

export const count = (value, noun) => `${number(value)} ${noun}${value === 1 ? "" : "s"}`;
export const percent = (part, whole) => `${whole > 0 ? Math.round((100 * part) / whole) : 0}%`;
export const sum = (list, amount = (value) => value) => list.reduce((total, item) => total + (amount(item) ?? 0), 0);
export const capitalized = (text) => text.charAt(0).toUpperCase() + text.slice(1);

export function size(bytes) {
  const units = ["B", "KiB", "MiB", "GiB", "TiB", "PiB"];
  const power = Math.min(Math.floor(Math.log2(Math.max(bytes, 1)) / 10), units.length - 1);
  return `${number(bytes / 1024 ** power)} ${units[power]}`;
}

// duration gives the two largest units, as in "3h 20m".
export function duration(seconds) {
  const whole = Math.max(Math.round(seconds), 0);
  const parts = [
    [Math.floor(whole / 86400), "d"],
    [Math.floor(whole / 3600) % 24, "h"],
    [Math.floor(whole / 60) % 60, "m"],
    [whole % 60, "s"],
  ];
  const first = parts.findIndex(([amount]) => amount > 0);
  if (first < 0) return "0s";
  const shown = parts.slice(first, first + 2).filter(([amount]) => amount > 0);
  return shown.map(([amount, unit]) => amount + unit).join(" ");
}

function timeFormat(options) {
  const format = new Intl.DateTimeFormat("en-GB", options);
  return (time) => format.format(time * 1000);
}

export const clock = timeFormat({ hour: "2-digit", minute: "2-digit" });
export const day = timeFormat({ day: "numeric", month: "short" });
export const weekday = timeFormat({ weekday: "short" });
export const exactly = timeFormat({ dateStyle: "medium", timeStyle: "medium" });
const date = timeFormat({ dateStyle: "medium" });

// moment leaves out the day if it is today, and the year if it is near.
export function moment(time) {
  if (date(time) === date(now())) return clock(time);
  return `${Math.abs(time - now()) < 180 * 86400 ? day(time) : date(time)}, ${clock(time)}`;
}

// shortID leaves out the server's name, which is the same for all jobs.
export const shortID = (id) => (id.includes("@") ? id : id.split(".")[0]);

// These give the words and the tone for qstat's letters, and for the history's outcomes.
export const states = {
  Q: ["Queued", "waiting"],
  H: ["Held", "warning"],
  W: ["Deferred", "warning"],
  R: ["Running", "active"],
  S: ["Suspended", "warning"],
  C: ["Ended", "quiet"],
};

export const outcomes = {
  succeeded: ["Succeeded", "good"],
  failed: ["Failed", "bad"],
  killed: ["Killed", "bad"],
  out_of_time: ["Out of time", "bad"],
  out_of_memory: ["Out of memory", "bad"],
  deleted: ["Deleted", "quiet"],
  dropped: ["Dropped", "quiet"],
  not_started: ["Not started", "bad"],
  lost: ["Lost", "bad"],
  requeued: ["Requeued", "warning"],
};
