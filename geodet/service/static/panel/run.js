// The run that the map is limited to: its facts, what it left out, and its own files.

import { $, element, quiet, time } from "../dom.js";
import { change, known, watch } from "../state.js";
import { runActions } from "../upload.js";

const FILES = {
  "report.html": "Run's report",
  "detections.gpkg": "GeoPackage",
  "buildings.geojson": "GeoJSON",
  "detections.geojson": "Boxes",
  "zones.csv": "Zones",
};

export const dated = ({ properties }) =>
  properties["geodet:dated"] ? `Captured ${time(properties.datetime)}` : `Run ${time(properties.created)}`;

function omissions({ failed, skipped, notes }) {
  const list = (heading, className, entries) =>
    entries.length > 0 && element("details", { className }, element("summary", {}, heading), ...entries.map((text) => quiet(text)));
  return [
    list("Partial: some imagery was not read", "warning", failed),
    list(`Files skipped: ${skipped.length}`, "quiet", skipped),
    list(`Notes on this run: ${notes.length}`, "quiet", notes),
  ].filter(Boolean);
}

watch(() => [known.item, known.summary?.run], () => {
  const { item, summary } = known;
  $("run").hidden = !summary?.run;
  for (const part of ["title", "facts", "warnings", "files", "actions"]) $(`run-${part}`).replaceChildren();
  if (!item || item.id !== summary?.run) return;
  const { properties, assets } = item;
  $("run-title").textContent = properties.title;
  $("run-facts").textContent = `Assessed by ${properties["geodet:model"]}. ${dated(item)}`;
  $("run-warnings").append(...omissions(summary.omissions));
  const files = Object.entries(FILES).filter(([name]) => name in assets);
  $("run-files").append(...files.map(([name, text]) => element("a", { href: assets[name].href, target: "_blank" }, text)));
  $("run-actions").append(...runActions(item));
});

$("all-runs").onclick = () => change({ run: null });
