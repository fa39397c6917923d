// Uploads files, and submits jobs.

import { explain, json, url } from "../api.js";
import { quiet, warning } from "../dom.js";
import { listed } from "./tasks.js";

export const submit = (process, inputs) =>
  json(url`processes/${process}/execution`, {
    method: "POST",
    headers: { "Content-Type": "application/json", Prefer: "respond-async" },
    body: JSON.stringify({ inputs }),
  });

export const skipped = (messages) => listed(messages, (message) => quiet(`Skipped ${message}`));

/** Upload files in turn. Returns the href of each that arrived, by file; a file that did not is named in the row. */
export async function uploadAll(row, files, signal) {
  const total = files.reduce((sum, { size }) => sum + size, 0);
  const hrefs = new Map();
  const failures = [];
  let sent = 0;
  for (const file of files) {
    try {
      await check(file);
      hrefs.set(file, await upload(file, (bytes) => row.update((100 * (sent + bytes)) / total, "Uploading"), signal));
    } catch (error) {
      signal.throwIfAborted();
      failures.push(error.message.startsWith(file.name) ? error.message : `${file.name}: ${error.message}`);
    }
    sent += file.size;
  }
  signal.throwIfAborted();
  row.remark(...listed(failures, warning));
  return hrefs;
}

async function check(file) {
  const unreadable = () => Promise.reject(new Error("is a folder, or cannot be read. Drop the files that are in it."));
  await file.slice(0, 1).arrayBuffer().catch(unreadable);
  await json(url`uploads/check?name=${file.name}&size=${file.size}`);
}

/** Unlike fetch, XMLHttpRequest reports progress. */
async function upload(file, onProgress, signal) {
  signal.throwIfAborted();
  const request = new XMLHttpRequest();
  request.open("POST", url`uploads?name=${file.name}`);
  request.upload.onprogress = (event) => onProgress(event.loaded);
  signal.onabort = () => request.abort();
  await new Promise((resolve, reject) => {
    request.onload = resolve;
    request.onerror = request.onabort = () => reject(new Error("the upload was cut off."));
    request.send(file);
  });
  if (request.status !== 201) throw new Error(explain(request.status, request.responseText));
  return JSON.parse(request.responseText).href;
}
