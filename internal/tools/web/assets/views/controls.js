// Hold, release, rerun and delete. The buttons are those that can apply; what is allowed is the server's to say.

import { action } from "../actions.js";
import { h } from "../dom.js";
import { shortID } from "../format.js";
import { jobLink } from "../route.js";
import { Failure, historyPath, post } from "../server.js";

export function controls({ job, details, past, isArray, isOwn }, overview) {
  const act = (verb, done, fields) => async () => {
    const { results } = await post(`v1/actions/${verb}`, { jobs: [job.id], ...fields });
    if (results[0].error) throw new Failure(results[0].error);
    return `Job ${shortID(job.id)} ${done}.`;
  };
  const rerunFailed = async () => {
    const { id } = await post(`${historyPath(job.id)}/resubmission`, {});
    location.hash = jobLink(id);
    return `The failed elements were submitted again as ${shortID(id)}.`;
  };
  const whose = isOwn ? `Job ${shortID(job.id)}` : `Job ${shortID(job.id)} of ${job.user}`;
  const holds = job.holds ?? "";
  const { queued, held } = details?.elements ?? {};
  const waits = !job.completed && (isArray ? queued || held : job.section !== "active");

  const buttons = [
    {
      words: "Hold",
      applies: waits && !holds.includes("u"),
      perform: act("hold", "is held"),
    },
    {
      words: "Release",
      applies: !job.completed && (holds || hasHiddenHold(job, queued, held)),
      perform: act("release", "is released", { holds: overview.operator ? holds : "u" }),
    },
    {
      words: "Rerun",
      applies: !isArray && job.started && details,
      warning: `${whose} is ${job.completed ? "" : "stopped and "}queued again, and runs from its beginning.`,
      perform: act("rerun", "will run again"),
    },
    {
      words: "Rerun failed",
      applies: isOwn && past?.array?.failed,
      warning: "The elements that did not succeed are submitted again, as a new array.",
      perform: rerunFailed,
    },
    {
      words: "Delete",
      applies: !job.completed,
      tone: "danger",
      warning: `${whose} ends${isArray ? ", with all of its elements" : ""}. This cannot be undone.`,
      perform: act("delete", "is being deleted"),
    },
  ];
  return h("div.tools", buttons.filter((button) => button.applies).map(action));
}

// Some of an array's elements, or a job in Slurm, may have a hold that the job's own letters lack.
function hasHiddenHold(job, queuedElements, heldElements) {
  const isExplained = job.waits?.some(({ cause }) => ["dependency", "slot_limit", "start_time"].includes(cause));
  return (heldElements && queuedElements) || ((heldElements || job.state === "H") && !isExplained);
}
