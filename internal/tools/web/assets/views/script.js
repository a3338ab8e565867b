// A pasted script, with each directive rated and its translation for Slurm.

import { carryOut } from "../actions.js";
import { h, redraw } from "../dom.js";
import { badge, card, checkbox, empty, findingList, note, problem, select } from "../parts.js";
import { post } from "../server.js";

const example = `#!/bin/bash
#PBS -N relax
#PBS -l nodes=2:ppn=8,walltime=12:00:00
#PBS -l mem=32gb,pvmem=4gb
#PBS -t 1-20%4
#PBS -j oe
#PBS -m ae

cd "$PBS_O_WORKDIR"
mpirun ./relax "input.$PBS_ARRAYID"
`;

// The script stays while other views are shown.
const pasted = { script: "", backend: "", for_sbatch: false };
let answer = null;
let timer;

function change(changes) {
  Object.assign(pasted, changes);
  clearTimeout(timer);
  const mine = setTimeout(async () => {
    const got = pasted.script.trim() && (await post("translate", pasted).catch((failure) => ({ failure })));
    if (timer === mine) answer = got;
    redraw();
  }, 200);
  timer = mine;
  redraw();
}

export function scriptView(_, overview) {
  const slurms =
    overview?.backends.filter((backend) => !backend.native).map(({ name }) => [name, `For backend ${name}`]) ?? [];
  const editor = card(
    "paste",
    "Your script",
    h("button.button", { id: "example", onclick: () => change({ script: example }) }, "Try an example"),
    h("textarea.code", {
      value: pasted.script,
      oninput: (event) => change({ script: event.target.value }),
      rows: 18,
      wrap: "off",
      spellcheck: "false",
      autocapitalize: "off",
      "aria-label": "Script",
      placeholder: "Paste a job script here",
    }),
    h(
      "div.tools",
      slurms.length > 0 &&
        select("Backend", pasted.backend, [["", "For any Slurm"], ...slurms], (backend) => change({ backend })),
      checkbox("Rewrite it for sbatch", pasted.for_sbatch, (wanted) => change({ for_sbatch: wanted })),
    ),
    note("Nothing is submitted or stored."),
  );
  const content = [
    h("div.title", h("h1", "Check a script")),
    h("div.columns.top-aligned", editor, h("div.stack", { id: "translation" }, results())),
  ];
  return { title: "Script", content };
}

function results() {
  if (!answer)
    return card("rating", "Directives", null, empty("Paste a script to see what becomes of each directive on Slurm."));
  if (answer.failure) return card("rating", "Directives", null, problem(answer.failure.message));
  const { dialect, accepted, jobs, sbatch } = answer;
  const verdict = h(
    "div.tools",
    dialect && note(`Read as ${dialect}`),
    accepted ? badge("would be accepted", "good") : badge("would be refused", "bad"),
  );
  const copy = () => carryOut(() => navigator.clipboard.writeText(sbatch).then(() => "The script is copied."));
  return [
    jobs.map((job, place) => jobCards(job, place, jobs.length > 1 ? `, job ${place + 1}` : "", place === 0 && verdict)),
    sbatch &&
      card(
        "sbatch",
        "For sbatch",
        h("button.button", { onclick: copy }, "Copy"),
        h("pre.code", { tabindex: 0 }, sbatch),
      ),
  ];
}

function jobCards({ findings, request, slurm }, place, which, verdict) {
  return [
    card(
      `rating-${place}`,
      `Directives${which}`,
      verdict,
      findings?.length ? findingList(findings) : empty("The script has no directives, so the defaults apply."),
    ),
    slurm &&
      card(
        `slurm-${place}`,
        `On Slurm${which}`,
        null,
        h(
          "ul.plain",
          request?.map((line) => h("li", line)),
        ),
        h("pre.code", { tabindex: 0 }, slurm.join("\n").replaceAll(" --", "\n--")),
      ),
  ];
}
