// What the page shows, and who is told when that or the server's data changes.

import { showProblem } from "./dom.js";

export const view = { collection: null, run: null, building: null };

const followers = [];
const refreshers = [];

export const onChange = (follower) => followers.push(follower);
export const onRefresh = (refresher) => refreshers.push(refresher);

/** A failure is shown until the same task next succeeds. */
async function attempt(task) {
  try {
    await task();
    showProblem("", task);
  } catch (error) {
    showProblem(error.message, task);
  }
}

export const refresh = () => Promise.all(refreshers.map(attempt));

export async function openRun({ collection, id }) {
  Object.assign(view, { collection, run: id, building: null });
  await Promise.all(followers.map(attempt));
  await refresh();
}
