// Uploads files, submits them as a job, and shows the progress of jobs.

import { json, submit, upload, url } from "./api.js";
import { $, element, quiet, warning } from "./dom.js";

const POLL_MS = 500;
const followed = new Set();

/** A row with a progress bar, whose button cancels the work or, after a failure, clears the row. */
function task(list, title) {
  const button = element("button", {}, "Cancel");
  const bar = element("progress", { max: 100 });
  const text = quiet();
  const head = element("div", { className: "row" }, element("b", { className: "grow" }, title), button);
  const row = list.appendChild(element("li", { className: "task" }, head, bar, text));
  return {
    button,
    remove: () => row.remove(),
    update(percent, message) {
      if (percent) bar.value = percent;
      else bar.removeAttribute("value");
      text.textContent = message;
    },
    fail(message) {
      button.textContent = "Clear";
      button.addEventListener("click", () => row.remove());
      row.replaceChildren(head, warning(message));
    },
  };
}

/** Run `process` on files, with the inputs that `inputs` makes of their addresses. Returns its results, if any. */
export async function start(list, process, files, inputs) {
  const row = task(list, files.map(({ name }) => name).join(", "));
  const cancel = new AbortController();
  row.button.onclick = () => cancel.abort();
  const total = files.reduce((sum, { size }) => sum + size, 0);
  let sent = 0;
  const hrefs = [];
  try {
    for (const file of files) {
      hrefs.push(await upload(file, (bytes) => row.update((100 * (sent + bytes)) / total, "Uploading"), cancel.signal));
      sent += file.size;
    }
    return await follow(row, await submit(process, inputs(hrefs)));
  } catch (error) {
    return cancel.signal.aborted ? row.remove() : row.fail(error.message);
  }
}

async function follow(row, job) {
  const address = url`jobs/${job.jobID}`;
  followed.add(job.jobID);
  row.button.onclick = () => json(address, { method: "DELETE" });
  while (["accepted", "running"].includes(job.status)) {
    row.update(job.progress, job.message);
    await new Promise((resolve) => setTimeout(resolve, POLL_MS));
    // The job outlives a restart of the server, so keep asking.
    job = await json(address).catch((error) => ({ ...job, message: error.message }));
  }
  if (job.status === "failed") return row.fail(job.message);
  row.remove();
  return job.status === "successful" ? json(`${address}/results`) : undefined;
}

/** Show the jobs that were started elsewhere or earlier. A failure stays in sight until someone clears it. */
export async function followOthers() {
  const { jobs } = await json(url`jobs?status=accepted&status=running&status=failed`);
  for (const job of jobs.reverse()) {
    if (!followed.has(job.jobID)) follow(task($("tasks"), job.title), job);
  }
}
