// Follows a job from its upload to its end, and shows what it could not use.

import { json, url } from "../api.js";
import { warning } from "../dom.js";
import { openRun, refresh } from "../state.js";
import { correctionForm } from "./corrections.js";
import { skipped, submit, uploadAll } from "./send.js";
import { listed, task } from "./tasks.js";

const POLL_MS = 500;
const UNFINISHED = ["accepted", "running"];
const NOT_FOUND = 404;
const TOO_LATE = 409;
const followed = new Set();
let submitting = 0;

/** Upload `files`, and run `process` with the inputs that `inputsOf` makes of their hrefs, if it makes any. */
export async function start(row, process, files, inputsOf) {
  const cancel = new AbortController();
  row.onCancel(() => cancel.abort());
  row.update(0, "Uploading");
  try {
    const inputs = inputsOf(await uploadAll(row, files, cancel.signal));
    if (!inputs) return row.end("Nothing was run.");
    await follow(row, await submitted(process, inputs), { isOwn: true, isCancelled: cancel.signal.aborted });
  } catch (error) {
    if (cancel.signal.aborted) return row.remove();
    row.remark(warning(error.message));
    row.end("Nothing was run.");
  }
}

/** Until its id is known, a job of this page could be taken for someone else's. */
async function submitted(process, inputs) {
  submitting += 1;
  try {
    const job = await submit(process, inputs);
    followed.add(job.jobID);
    return job;
  } finally {
    submitting -= 1;
  }
}

async function follow(row, job, { isOwn, isCancelled } = {}) {
  const address = url`jobs/${job.jobID}`;
  const cancel = () => json(`${address}?clear=false`, { method: "DELETE" }).catch(showRefusal);
  function showRefusal({ status, message }) {
    const tooLate = "It was too late to cancel: the result is published. Remove it if it is wrong.";
    row.remark(warning(status === TOO_LATE ? tooLate : `Not cancelled. ${message}`));
  }
  let cancelling = isCancelled && cancel();
  row.onCancel(() => (cancelling = cancel()));

  while (UNFINISHED.includes(job.status)) {
    row.update(job.progress, job.message);
    await new Promise((resolve) => setTimeout(resolve, POLL_MS));
    // The job outlives a restart of the server, so keep asking.
    job = await json(address).catch(({ status, message }) => ({
      ...job,
      message,
      status: status === NOT_FOUND ? "failed" : job.status,
    }));
  }
  await cancelling;
  if (job.status === "successful") await succeed(row, job, isOwn);
  else if (job.status === "failed") fail(row, job);
  else row.remove();
}

function fail(row, job) {
  const clear = () => json(url`jobs/${job.jobID}`, { method: "DELETE" }).catch(() => {});
  if (job.problems.length) showProblems(row, job, clear);
  else row.remark(warning(job.message));
  row.end("Nothing was run.", clear);
}

async function succeed(row, job, isOwn) {
  showProblems(row, job);
  try {
    const summary = (await json(url`jobs/${job.jobID}/results`)).summary.value;
    row.remark(...skipped(summary.skipped ?? []));
    row.update(100, "Opening");
    await (isOwn && job.processID === "detect" ? openRun(summary) : refresh());
  } catch (error) {
    row.remark(warning(error.message));
  }
  row.end(job.problems.length ? "Done, without these files:" : "Done.");
}

/** A problem that an input can correct gets a form. The row goes once all its problems were taken up again. */
function showProblems(row, job, onSolved) {
  let left = job.problems.length;
  for (const { messages, corrections, inputs } of job.problems) {
    const nodes = listed(messages, warning);
    async function retry(corrected) {
      const next = await submitted(job.processID, { ...inputs, ...corrected });
      for (const node of nodes) node.remove();
      left -= 1;
      if (!left) {
        row.remove();
        onSolved?.();
      }
      follow(task(next.title), next, { isOwn: true });
    }
    if (corrections.length) nodes.push(correctionForm(corrections, inputs, retry));
    row.remark(...nodes);
  }
}

/** Show the jobs that were started elsewhere or earlier. A failure stays in sight until someone clears it. */
export async function followOthers() {
  const { jobs } = await json(url`jobs?status=accepted,running,failed`);
  if (submitting) return;
  for (const job of jobs.reverse()) {
    if (followed.has(job.jobID)) continue;
    followed.add(job.jobID);
    follow(task(job.title), job);
  }
}
