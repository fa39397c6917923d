// Ways to take the buildings away. The files hold what the filters let through.

import { url } from "../api.js";
import { $, counted, element, number, sum } from "../dom.js";
import { cqlFilter, filterInputs, passing, passingUnmatched } from "../filters.js";
import { known, watch } from "../state.js";

const FORMATS = { gpkg: "GeoPackage", geojson: "GeoJSON", parquet: "GeoParquet", csv: "CSV", kml: "KML", shp: "Shapefile" };

function rowCount(classes, isFiltered) {
  const parts = [
    [sum(classes.filter((each) => each.is_building).map(passing)), (count) => counted(count, "building")],
    [sum(classes.map(passingUnmatched)), (count) => counted(count, "unmatched detection")],
    [sum(classes.filter((each) => !each.is_building).map(passing)), (count) => `${number(count)} not a building`],
  ].filter(([count]) => count);
  const rows = counted(sum(parts.map(([count]) => count)), "row");
  const detail = parts.length > 1 ? `: ${parts.map(([count, told]) => told(count)).join(", ")}` : "";
  return `${isFiltered ? "With these filters, each" : "Each"} file holds ${rows}${detail}.`;
}

function offer() {
  const { summary } = known;
  if (!summary) return;
  const filter = cqlFilter(summary);
  const links = Object.entries(FORMATS).map(([format, text]) => {
    const query = new URLSearchParams({
      f: format,
      ...(filter && { filter: JSON.stringify(filter), "filter-lang": "cql2-json" }),
      ...($("scheme").value && { scheme: $("scheme").value }),
    });
    return element("a", { href: url`features/collections/${summary.id}/download?` + query, target: "_blank" }, text);
  });
  $("downloads").replaceChildren(...links);
  $("download-rows").textContent = rowCount(summary.classes, Boolean(filter));
  $("gis-url").value = url`features`;
  $("gis-hint").textContent =
    `Paste this into QGIS or ArcGIS as an OGC API Features server, and add the layer “${summary.id}”.`;
}

watch(() => [known.summary, ...filterInputs()], offer);
$("scheme").onchange = offer;
$("copy").onclick = () => {
  $("gis-url").select();
  document.execCommand("copy"); // The clipboard API needs HTTPS.
};
