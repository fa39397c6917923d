// All that the page shows follows from two objects. Each part of it watches the entries that it depends on.

import { readAddress, writeAddress } from "./address.js";
import { showNotice, showProblem } from "./dom.js";

/** What the user has chosen, as the address holds it. Set it with `change`. */
export const view = readAddress();
/** What the server has said, and what is not worth a place in the address. Set it with `learn`. */
export const known = {};

const watchers = [];
const refreshers = [];

/**
 * Call `act` whenever one of `inputs()` has changed. After a wait, it asks `isCurrent()` whether they still hold.
 * A failure stays on show, and is tried again at each refresh.
 */
export function watch(inputs, act) {
  let last;
  let hasFailed = false;
  async function watcher(mayRetry) {
    const now = inputs();
    const isSame = last?.every((value, position) => value === now[position]);
    if (isSame && !(mayRetry && hasFailed)) return;
    last = now;
    hasFailed = false;
    const isCurrent = () => last === now;
    try {
      await act(isCurrent);
      if (isCurrent()) showProblem("", watcher);
    } catch (error) {
      if (!isCurrent()) return;
      hasFailed = true;
      showProblem(error.message, watcher);
    }
  }
  watchers.push(watcher);
}

const notify = (mayRetry = false) => Promise.all(watchers.map((watcher) => watcher(mayRetry)));

export function change(changes) {
  writeAddress(Object.assign(view, changes));
  return notify();
}

export function learn(facts) {
  Object.assign(known, facts);
  notify();
}

/** Show a collection or one of its runs, with no other filter. */
export function open(collection, run = null) {
  showNotice("");
  return change({ ...readAddress(""), collection, run });
}

export async function openRun({ collection, id }) {
  await Promise.all([open(collection, id), refresh()]);
}

export const onRefresh = (refresher) => refreshers.push(refresher);

/** Catch up with the server. */
export async function refresh() {
  async function attempt(refresher) {
    try {
      await refresher();
      showProblem("", refresher);
    } catch (error) {
      showProblem(error.message, refresher);
    }
  }
  await Promise.all(refreshers.map(attempt));
  notify(true);
}
