// Ties the page together.

import { explain, json, url } from "./api.js";
import { showBuilding } from "./building.js";
import { $, showCard, showProblem } from "./dom.js";
import { draw, followTilt, highlight, linkHasView, loaded, map, onClick, showsDots, tilt, zoomTo } from "./map.js";
import { applyFilters, describe } from "./panel.js";
import { keyOf, linkedRun, listRuns, listUnreadable, markCurrent } from "./runs.js";
import { surveyCard } from "./photos.js";
import { onChange, onRefresh, refresh, view } from "./state.js";
import { runActions, startUploads } from "./upload.js";

const REFRESH_MS = 10_000;

let shown; // The Item and classes on the map.
let wanted; // The run last asked for: a slower answer about an earlier one is dropped.

async function open({ collection, id }, keepView = false) {
  const address = (wanted = url`stac/collections/${collection}/items/${id}`);
  const item = await json(address);
  if (item.properties["geodet:view"] === "ground") {
    return showCard(...(await surveyCard(item)));
  }
  const run = await json(url`map/runs/${collection}/${id}`);
  if (wanted !== address) return;
  if (!keepView) zoomTo(item.bbox);
  $("imagery-note").textContent = "";
  await draw(item, run);
  shown = { item, classes: run.classes };
  history.replaceState(null, "", url`?run=${keyOf(item)}` + location.hash);
  describe(item, run.classes);
  Object.assign(view, { collection, run: id });
  $("run-actions").replaceChildren(...runActions(item));
  markCurrent();
  choose();
  showProblem("");
  $("welcome").hidden = true;
  $("zoom-hint").hidden = !showsDots();
}

function choose(id, position) {
  highlight(id);
  return id === undefined ? showCard() : showBuilding(shown.item, shown.classes, id, position);
}

onRefresh(async () => {
  const [[newest]] = await Promise.all([listRuns("overhead", open), listRuns("ground", open), listUnreadable()]);
  $("welcome").hidden = Boolean(newest || wanted);
  if (newest && !wanted) await open(newest);
});
onChange(() => open({ collection: view.collection, id: view.run }));

// A map with a piece missing must say so.
map.on("error", async ({ sourceId, error }) => {
  const cause = error.status ? explain(error.status, await error.body.text()) : error.message;
  if (sourceId === "imagery") $("imagery-note").textContent = `Imagery is missing. ${cause}`;
  else showProblem(`Part of the map is missing. ${cause}`);
});
addEventListener("unhandledrejection", ({ reason }) => showProblem(reason.message));

onClick(choose);
map.on("zoomend", () => ($("zoom-hint").hidden = !showsDots()));
map.on("pitchend", () => ($("tilt").checked = followTilt()));
$("tilt").onchange = () => tilt($("tilt").checked);
for (const control of ["score", "imagery", "with-unmatched"]) $(control).oninput = applyFilters;
$("close").onclick = () => choose();
$("copy").onclick = () => ($("gis-url").select(), document.execCommand("copy")); // The clipboard API needs HTTPS.

startUploads();
await loaded;
if (linkedRun()) {
  const [collection, id] = linkedRun().split("/");
  open({ collection, id }, linkHasView);
}
refresh();
setInterval(() => document.hidden || refresh(), REFRESH_MS);
