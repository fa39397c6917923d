// Keeps `known` in step with the server. One small request is repeated, and the others follow what it tells.

import { json, url } from "./api.js";
import { showNotice } from "./dom.js";
import { change, known, learn, onRefresh, open, refresh, view, watch } from "./state.js";

const REFRESH_MS = 5000;

let asked = 0;
let answered = 0;
let isIndexing = false;

onRefresh(async () => {
  const turn = ++asked;
  const server = await json(url`map/collections`);
  if (turn < answered) return;
  answered = turn;
  learn({ server });
});

const revision = () => known.server?.collections.find(({ id }) => id === view.collection)?.revision;

/** The query that limits a route to the run of a summary or of the view, if that has one. */
export const runQuery = ({ run }) => (run ? `run=${encodeURIComponent(run)}` : "");

watch(() => [view.collection, known.server], () => {
  const newest = known.server?.collections[0];
  if (!view.collection && newest) change({ collection: newest.id });
});

// While a run is being indexed, each answer of the server is a reason to ask again.
watch(() => [view.collection, view.run, revision(), !known.server, isIndexing && known.server], async (isCurrent) => {
  if (!view.collection) return learn({ summary: null });
  if (!known.server) return;
  try {
    const summary = await json(url`map/collections/${view.collection}?` + runQuery(view));
    if (!isCurrent()) return;
    if (isIndexing || !summary) showNotice(summary ? "" : "The run is being added to the map…");
    isIndexing = !summary;
    if (summary) learn({ summary });
  } catch (error) {
    if (error.status !== 404) throw error;
    if (isCurrent()) await leaveWhatIsGone();
  }
});

async function leaveWhatIsGone() {
  const { collection, run } = view;
  isIndexing = false;
  const server = await json(url`map/collections`);
  const remains = run && server.collections.some(({ id }) => id === collection);
  Object.assign(known, { server });
  const opened = open(remains ? collection : null);
  showNotice(run ? `“${collection}” has no run ${run} on the map.` : `“${collection}” has no buildings to show.`);
  await opened;
}

/** Keep `known[name]` for the collection on the map. Another collection's is never left on show. */
function follow(name, inputs, ask) {
  let owner;
  watch(() => [known.summary?.id, ...(known.summary ? inputs(known.summary) : [])], async (isCurrent) => {
    const { summary } = known;
    if (owner !== summary?.id) known[name] = undefined;
    owner = summary?.id;
    if (!summary) return;
    try {
      const answer = await ask(summary);
      if (isCurrent()) learn({ [name]: answer });
    } catch (error) {
      if (error.status !== 404) throw error; // It has been removed, as the next summary will tell.
    }
  });
}

follow("ground", ({ run, imagery_version }) => [run, imagery_version], (summary) =>
  json(url`map/collections/${summary.id}/ground?` + runQuery(summary)));

follow("zones", ({ revision }) => [revision], ({ id }) => json(url`map/collections/${id}/zones`));

follow("photos", ({ revision }) => [revision, known.server.runs_version], ({ id }) =>
  json(url`map/collections/${id}/photos`));

follow("item", ({ run, imagery_version }) => [run, imagery_version], ({ id, run }) =>
  run && json(url`stac/collections/${id}/items/${run}`));

follow("validation", ({ revision }) => [revision], async ({ id, reviewed }) => {
  if (!reviewed) return { estimates: null, zones: {} };
  const [status, { zones }] = await Promise.all([json(url`review/${id}`), json(url`review/${id}/zones`)]);
  return { ...status, zones };
});

async function keepRefreshing() {
  if (!document.hidden || !known.server) await refresh();
  setTimeout(keepRefreshing, REFRESH_MS);
}

document.addEventListener("visibilitychange", () => document.hidden || refresh());
keepRefreshing();
