// Ways to take the buildings away. The files hold what the filters let through.

import { url } from "../api.js";
import { $, counted, element, number, sum } from "../dom.js";
import { cqlFilter, filterInputs, passing, passingUnmatched } from "../filters.js";
import { known, view, watch } from "../state.js";

const FORMATS = { gpkg: "GeoPackage", geojson: "GeoJSON", parquet: "GeoParquet", csv: "CSV", kml: "KML", shp: "Shapefile" };

const [unmatchedBox, unmatchedText] = $("download-unmatched").children;

function rowCount({ classes, run }, unmatched) {
  const isFiltered = run || view.percent || view.hidden.length;
  const parts = [
    [sum(classes.filter((each) => each.is_building).map(passing)), (count) => counted(count, "building")],
    [unmatched, (count) => counted(count, "unmatched detection")],
    [sum(classes.filter((each) => !each.is_building).map(passing)), (count) => `${number(count)} not a building`],
  ].filter(([count]) => count);
  const rows = counted(sum(parts.map(([count]) => count)), "row");
  const detail = parts.length > 1 ? `: ${parts.map(([count, told]) => told(count)).join(", ")}` : "";
  return `${isFiltered ? "With these filters, each" : "Each"} file holds ${rows}${detail}.`;
}

function offer() {
  const { summary } = known;
  if (!summary) return;
  // They are in no count of buildings, so a file has them only on request.
  const unmatched = sum(summary.classes.map(passingUnmatched));
  const withUnmatched = unmatched > 0 && unmatchedBox.checked;
  $("download-unmatched").hidden = !unmatched;
  unmatchedText.textContent = `Add ${counted(unmatched, "unmatched detection")}`;

  const filter = cqlFilter(summary, withUnmatched);
  const links = Object.entries(FORMATS).map(([format, text]) => {
    const query = new URLSearchParams({
      f: format,
      ...(filter && { filter: JSON.stringify(filter), "filter-lang": "cql2-json" }),
      ...($("scheme").value && { scheme: $("scheme").value }),
    });
    return element("a", { href: url`features/collections/${summary.id}/download?` + query, target: "_blank" }, text);
  });
  $("downloads").replaceChildren(...links);
  $("download-rows").textContent = rowCount(summary, withUnmatched ? unmatched : 0);
  $("gis-url").value = url`features`;
  $("gis-hint").textContent =
    `Paste this into QGIS or ArcGIS as an OGC API Features server, and add the layer “${summary.id}”.`;
}

watch(() => [known.summary, ...filterInputs()], offer);
$("scheme").onchange = unmatchedBox.onchange = offer;
$("copy").onclick = () => {
  $("gis-url").select();
  document.execCommand("copy"); // The clipboard API needs HTTPS.
};
