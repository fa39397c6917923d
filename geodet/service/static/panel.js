// The sidebar's account of the run on the map: its facts, the legend with the filters, and ways to take it away.

import { url } from "./api.js";
import { $, element, number, quiet, swatch, time, words } from "./dom.js";
import { filter, followTilt, show } from "./map.js";

const FORMATS = { gpkg: "GeoPackage", geojson: "GeoJSON", csv: "CSV", kml: "KML" };
const FILES = {
  "report.html": "Report",
  "detections.gpkg": "GeoPackage",
  "detections.geojson": "GeoJSON",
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
    "buildings.parquet" in item.assets ? "Counts are of footprints, and detections without one" : "",
  ].join("\n");
  $("run-warnings").replaceChildren(...omissions(properties));

  legend = Object.entries(classes).map(([name, { colour, scores }]) => {
    const box = element("input", { type: "checkbox", checked: true, oninput: applyFilters });
    const count = element("b");
    const text = element("span", { className: "grow" }, words(name));
    return { name, scores, box, count, row: element("label", { className: "row" }, box, swatch(colour), text, count) };
  });
  $("classes").replaceChildren(...legend.map(({ row }) => row));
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
    "Where runs cover the same ground, the newest stands.";
}

function omissions(properties) {
  const list = (heading, className, entries) =>
    element("details", { className }, element("summary", {}, heading),
      ...entries.map(({ name, cause }) => quiet(`${name}: ${cause}`)));
  const { "geodet:failed": failed, "geodet:skipped": skipped, "geodet:status": status } = properties;
  return [
    status === "partial" && list("Partial: some imagery was not read", "warning", failed),
    skipped.length > 0 && list(`Files skipped: ${skipped.length}`, "quiet", skipped),
  ].filter(Boolean);
}

export function applyFilters() {
  const percent = $("score").valueAsNumber;
  const sum = (counts) => counts.reduce((total, count) => total + count, 0);
  for (const { scores, count } of legend) {
    const [passing, all] = [sum(scores.slice(percent)), sum(scores)];
    count.textContent = passing < all ? `${number(passing)} of ${number(all)}` : number(all);
  }
  $("score-shown").value = (percent / 100).toFixed(2);
  filter(legend.filter(({ box }) => box.checked).map(({ name }) => name), percent);
  show("imagery", $("imagery").checked);
}
