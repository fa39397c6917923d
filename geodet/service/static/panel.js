// The sidebar's account of the run on the map: its facts, the legend with the filters, and ways to take it away.

import { url } from "./api.js";
import { $, element, number, quiet, sum, swatch, tally, time, words } from "./dom.js";
import { filter, followTilt, show } from "./map.js";

const FORMATS = { gpkg: "GeoPackage", geojson: "GeoJSON", csv: "CSV", kml: "KML" };
const FILES = {
  "report.html": "Report",
  "detections.gpkg": "GeoPackage",
  "buildings.geojson": "GeoJSON",
  "detections.geojson": "Boxes as GeoJSON",
  "zones.csv": "Zones",
};

let legend = [];

export const dated = ({ properties }) =>
  properties["geodet:dated"] ? `Captured ${time(properties.datetime)}` : `Run ${time(properties.created)}`;

export function describe(item, classes) {
  const { properties } = item;
  $("run").hidden = false;
  $("run-title").textContent = properties.title;
  $("run-facts").textContent = [
    `${number(properties["geodet:assessed_km2"])} km² assessed by ${properties["geodet:model"]}`,
    dated(item),
  ].join("\n");
  $("run-warnings").replaceChildren(...omissions(properties));

  legend = classes.map(({ name, colour, scores, unmatched_scores: unmatched }) => {
    const box = element("input", { type: "checkbox", checked: true, oninput: applyFilters });
    const count = element("b");
    const text = element("span", { className: "grow" }, words(name));
    const row = element("label", { className: "row" }, box, swatch(colour), text, count);
    return { name, scores, unmatched, box, count, row };
  });
  $("classes").replaceChildren(...legend.map(({ row }) => row));
  const unmatchedCounts = Object.fromEntries(legend.map(({ name, unmatched }) => [name, sum(unmatched)]));
  $("unmatched").hidden = !tally(unmatchedCounts);
  $("unmatched-note").textContent = `${tally(unmatchedCounts)}. On no known building, and not counted above.`;
  $("score").value = 0;
  applyFilters();
  followTilt();
  offerFiles(item);
}

function offerFiles({ collection, assets }) {
  const link = (href, text) => element("a", { href, target: "_blank" }, text);
  const converted = (format) => url`features/collections/${collection}/download?f=${format}`;
  const files = Object.entries(FILES).filter(([name]) => name in assets);
  $("run-files").replaceChildren(...files.map(([name, text]) => link(assets[name].href, text)));
  $("collection-files").replaceChildren(...Object.entries(FORMATS).map(([key, text]) => link(converted(key), text)));
  $("gis-url").value = url`features`;
  $("gis-hint").textContent =
    `Paste this into QGIS or ArcGIS as an OGC API Features server, and add the layer “${collection}”. ` +
    "Where runs cover the same ground, each building is in it once.";
}

function omissions(properties) {
  const list = (heading, className, entries) =>
    element("details", { className }, element("summary", {}, heading),
      ...entries.map((entry) => quiet(entry.cause ? `${entry.name}: ${entry.cause}` : entry)));
  const { "geodet:failed": failed, "geodet:skipped": skipped, "geodet:status": status } = properties;
  const notes = properties["geodet:notes"] ?? [];
  return [
    status === "partial" && list("Partial: some imagery was not read", "warning", failed),
    skipped.length > 0 && list(`Files skipped: ${skipped.length}`, "quiet", skipped),
    notes.length > 0 && list(`Notes on this run: ${notes.length}`, "quiet", notes),
  ].filter(Boolean);
}

export function applyFilters() {
  const percent = $("score").valueAsNumber;
  function counted(histograms) {
    const passing = sum(histograms.map((scores) => sum(scores.slice(percent))));
    const all = sum(histograms.map(sum));
    return passing < all ? `${number(passing)} of ${number(all)}` : number(all);
  }
  for (const { scores, count } of legend) count.textContent = counted([scores]);
  $("unmatched-count").textContent = counted(legend.map(({ unmatched }) => unmatched));
  $("score-shown").value = (percent / 100).toFixed(2);
  const names = legend.filter(({ box }) => box.checked).map(({ name }) => name);
  filter(names, percent, $("with-unmatched").checked);
  show("imagery", $("imagery").checked);
}
