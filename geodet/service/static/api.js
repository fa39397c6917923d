// Calls the server. Addresses are relative to this file, so a proxy's prefix needs no setting.

const TOKEN_PARAMETER = "access_token";
export const NO_ANSWER = "The server is not answering.";

const root = new URL("..", import.meta.url);

/** A template tag that makes a full address, with each value escaped. */
export const url = (parts, ...values) => root.href + String.raw({ raw: parts }, ...values.map(encodeURIComponent));

export const explain = (status, text) =>
  text.startsWith("{") ? JSON.parse(text).description : `The server answered ${status}.`;

function parse(status, text) {
  if (status >= 200 && status < 300) return text ? JSON.parse(text) : null;
  throw Object.assign(new Error(explain(status, text)), { status });
}

/** An error has the answer's `status`, if there was an answer. */
export async function json(address, options) {
  const unanswered = () => Promise.reject(new Error(NO_ANSWER));
  const response = await fetch(address, options).catch(unanswered);
  return parse(response.status, await response.text().catch(unanswered));
}

export const post = (address, body) =>
  json(address, { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) });

// A page whose address holds a login may neither fetch nor change that address. The browser remembers the login.
const here = new URL(document.URL);
if (here.username || here.password) {
  location.replace(Object.assign(here, { username: "", password: "" }));
  await new Promise(() => {});
}

// The server has given a cookie for the token, which must not travel on in a link that is copied from here.
if (here.searchParams.has(TOKEN_PARAMETER)) {
  here.searchParams.delete(TOKEN_PARAMETER);
  history.replaceState(null, "", here);
}
