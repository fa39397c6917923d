// The sidebar's account of the run on the map: its facts, the legend with the filters, and ways to take it away.

import { url } from "./api.js";
import { $, element, number, quiet, swatch, time, words } from "./dom.js";
import { filter, followTilt, show } from "./map.js";

const FILES = { "detections.gpkg": "GeoPackage", "detections.geojson": "GeoJSON", "zones.csv": "Zones" };
const CONVERSIONS = { csv: "CSV", kml: "KML" };

let legend = [];

export const dated = ({ properties }) =>
  properties["geodet:dated"] ? `captured ${time(properties.datetime)}` : `run ${time(properties.created)}`;

export function describe(item, classes) {
  const { collection, id, properties } = item;
  $("run").hidden = false;
  $("run-title").textContent = properties.title;
  $("run-facts").textContent =
    `${number(properties["geodet:assessed_km2"])} km² assessed · ${dated(item)} · ${properties["geodet:model"]}`;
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

  const link = (href, text) => element("a", { href, target: "_blank" }, text);
  const asset = (name) => url`stac/collections/${collection}/items/${id}/assets/${name}`;
  const converted = (format) => url`features/collections/${collection}/download?f=${format}&run=${id}`;
  $("downloads").replaceChildren(
    ...Object.entries(FILES).flatMap(([name, text]) => (item.assets[name] ? [link(asset(name), text)] : [])),
    ...Object.entries(CONVERSIONS).map(([format, text]) => link(converted(format), text)),
    link(asset("report.html"), "Report"),
  );
  $("gis-url").value = url`features`;
  $("gis-hint").textContent = `An OGC API Features server. Its layer ${collection} joins all runs of that collection.`;
}

function omissions(properties) {
  const list = (heading, className, entries) =>
    element("details", { className }, element("summary", {}, heading),
      ...entries.map(({ name, cause }) => quiet(`${name}: ${cause}`)));
  const { "geodet:failed": failed, "geodet:skipped": skipped, "geodet:status": status } = properties;
  return [
    status === "partial" && list("Partial result: some imagery could not be read", "warning", failed),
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
