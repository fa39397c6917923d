// Ties the page together.

import { json, NO_ANSWER, url } from "./api.js";
import { showBuilding } from "./building.js";
import { $, element, showCard, showProblem } from "./dom.js";
import { followOthers, start } from "./jobs.js";
import { draw, followTilt, highlight, loaded, map, onClick, showsDots, tilt, zoomTo } from "./map.js";
import { applyFilters, describe } from "./panel.js";
import { keyOf, listRuns, markCurrent } from "./runs.js";
import { surveyed } from "./survey.js";

const REFRESH_MS = 10_000;
const linked = { run: new URLSearchParams(location.search).get("run"), view: Boolean(location.hash) };

let shown; // The Item and classes on the map.
let wanted; // The run last asked for: a slower answer about an earlier one is dropped.

async function open({ collection, id }, keepView = false) {
  const address = (wanted = url`stac/collections/${collection}/items/${id}`);
  const item = await json(address);
  if (item.properties["geodet:view"] === "ground") {
    return showCard(element("h2", {}, item.properties.title), ...(await surveyed([item.assets["survey.json"].href])));
  }
  const run = await json(url`map/runs/${collection}/${id}`);
  if (wanted !== address) return;
  if (!keepView) zoomTo(item.bbox);
  await draw(item, run);
  shown = { item, classes: run.classes };
  history.replaceState(null, "", url`?run=${keyOf(item)}` + location.hash);
  describe(item, run.classes);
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

async function detect(files) {
  if (!files.length) return;
  const collection = $("collection").value.trim();
  const results = await start($("jobs"), "detect", [...files], (scene) => ({ scene, collection }));
  if (results) await Promise.all([open(results.summary.value), listRuns(open)]);
}

async function refresh() {
  const [items] = await Promise.all([listRuns(open), followOthers()]);
  if ($("problem").textContent === NO_ANSWER) showProblem("");
  const newest = items.find(({ properties }) => properties["geodet:view"] === "overhead");
  $("welcome").hidden = Boolean(newest || wanted);
  if (newest && !wanted) await open(newest);
}

// A map with a piece missing must say so.
map.on("error", ({ sourceId, error }) => showProblem(`Part of the ${sourceId ?? "map"} is missing. ${error.message}`));
addEventListener("unhandledrejection", ({ reason }) => showProblem(reason.message));
$("problem").onclick = () => showProblem("");

onClick(choose);
map.on("zoomend", () => ($("zoom-hint").hidden = !showsDots()));
map.on("pitchend", () => ($("tilt").checked = followTilt()));
$("tilt").onchange = () => tilt($("tilt").checked);
$("score").oninput = $("imagery").oninput = applyFilters;
$("close").onclick = () => choose();
$("copy").onclick = () => ($("gis-url").select(), document.execCommand("copy")); // The clipboard API needs HTTPS.

$("scenes").onchange = ({ target }) => (detect(target.files), (target.value = ""));
document.ondragover = (event) => (event.preventDefault(), document.body.classList.add("dragging"));
document.ondragleave = () => document.body.classList.remove("dragging");
document.ondrop = (event) => {
  document.body.classList.remove("dragging");
  if (!event.defaultPrevented) detect(event.dataTransfer.files);
  event.preventDefault();
};

await loaded;
if (linked.run) {
  const [collection, id] = linked.run.split("/");
  open({ collection, id }, linked.view);
}
refresh();
setInterval(() => document.hidden || refresh(), REFRESH_MS);
