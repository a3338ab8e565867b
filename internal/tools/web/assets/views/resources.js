// What a job uses, against what it asked for.

import { area } from "../chart.js";
import { h } from "../dom.js";
import { count, duration, number, size, sum } from "../format.js";
import { card, meter, note } from "../parts.js";
import { jobPath } from "../server.js";
import { use } from "../sources.js";

export function resourcesCard({ job, asks, past }) {
  const source = use(jobPath(job.id, "samples"), { seconds: job.completed ? 60 : 3 });
  const samples = source.value?.samples ?? [];
  const latest = samples.at(-1);
  const askedMemory = past?.job.memory_limit || sum(asks ?? [], (chunk) => chunk.count * (chunk.memory ?? 0));
  const peak = past?.job.memory || Math.max(0, ...samples.map((sample) => sample.memory));
  const [cpuTime, over] = past ? [past.job.cpu_time, past.job.walltime] : [latest?.cpu_seconds, latest?.seconds];
  const busyCores = cpuTime != null && over > 0 ? cpuTime / over : null;

  const gauge = (label, used, asked, format, askedWords = format(asked)) =>
    h(
      "div.gauge",
      h("h3", label),
      h(
        "p",
        used == null ? "not measured" : h("strong", format(used)),
        h("span.note", asked ? ` of ${askedWords}` : ", no limit"),
      ),
      meter(used ?? 0, asked),
    );
  return card(
    "resources",
    "Asked and used",
    null,
    h(
      "div.gauges",
      gauge("Time", job.elapsed ?? 0, job.walltime, duration),
      gauge("Peak memory", peak || null, askedMemory, size),
      gauge("Cores busy, on average", busyCores, job.processors, cores, count(job.processors, "core")),
    ),
    samples.length > 1
      ? charts(samples, askedMemory, job.processors)
      : !job.completed && note("Charts follow after the first samples."),
  );
}

const cores = (value) => number(Math.round(100 * value) / 100);

function charts(samples, askedMemory, askedCores) {
  const busy = samples.map(({ seconds, cpu_seconds: cpu }, place) => {
    const before = samples[place - 1] ?? { seconds: 0, cpu_seconds: 0 };
    return { time: seconds, value: Math.max(cpu - before.cpu_seconds, 0) / Math.max(seconds - before.seconds, 1) };
  });
  const memory = samples.map((sample) => ({ time: sample.seconds, value: sample.memory }));
  const most = Math.max(askedMemory, 1, ...memory.map((sample) => sample.value));
  const asked = (value) => (value > 0 ? { value, words: "asked for" } : null);
  return h(
    "div.columns.snug",
    area({
      title: "Memory",
      series: { words: "used", color: "var(--native)" },
      samples: memory,
      limit: asked(askedMemory),
      format: size,
      formatTime: duration,
      unit: 1024 ** Math.floor(Math.log2(most) / 10),
    }),
    area({
      title: "Cores",
      series: { words: "busy", color: "var(--native)" },
      samples: busy,
      limit: asked(askedCores),
      format: cores,
      formatTime: duration,
    }),
  );
}
