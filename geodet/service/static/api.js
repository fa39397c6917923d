// Calls the server. Addresses are relative to the page, so a proxy's prefix needs no setting.

/** A template tag that makes a full address, with each value escaped. */
export const url = (parts, ...values) =>
  new URL(".", document.baseURI).href.replace(/\/\/[^/]*@/, "//") +
  String.raw({ raw: parts }, ...values.map(encodeURIComponent));

export const NO_ANSWER = "The server is not answering.";

export const explain = (status, text) =>
  text.startsWith("{") ? JSON.parse(text).description : `The server answered ${status}.`;

function parse(status, text) {
  if (status >= 200 && status < 300) return JSON.parse(text);
  throw new Error(explain(status, text));
}

export async function json(address, options) {
  const response = await fetch(address, options).catch(() => Promise.reject(new Error(NO_ANSWER)));
  return parse(response.status, await response.text());
}

export const submit = (process, inputs) =>
  json(url`processes/${process}/execution`, {
    method: "POST",
    headers: { "Content-Type": "application/json", Prefer: "respond-async" },
    body: JSON.stringify({ inputs }),
  });

/** Send a file, and return the name by which a job can use it. Unlike fetch, XMLHttpRequest reports progress. */
export async function upload(file, onProgress, signal) {
  const request = new XMLHttpRequest();
  request.open("POST", url`uploads?name=${file.name}`);
  request.upload.onprogress = (event) => onProgress(event.loaded);
  signal.onabort = () => request.abort();
  await new Promise((resolve, reject) => {
    request.onload = resolve;
    request.onerror = request.onabort = () => reject(new Error(`${file.name}: the upload was cut off.`));
    request.send(file);
  });
  return parse(request.status, request.responseText).href;
}
