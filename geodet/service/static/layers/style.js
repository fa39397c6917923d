// The map's whole style, from the bottom up: basemap, imagery, dots, zones, unassessed ground, outlines and names.

import { url } from "../api.js";
import { filterInputs } from "../filters.js";
import { runQuery } from "../load.js";
import { known, view } from "../state.js";
import { basemapLayers, basemapSource } from "./basemap.js";
import { buildingLayers, draftLayers, draftShapes } from "./buildings.js";
import { PLAIN_EDGE, zoneLayers, zoneNames, zoneShapes } from "./zones.js";

const FINEST_ZOOM = 17; // Tiles of this zoom place a corner to 4 cm, so they serve all closer ones.
const NOTHING = { type: "FeatureCollection", features: [] };

export const styleInputs = () => [
  ...["summary", "ground", "zones", "photos", "corners", "isTilted"].map((name) => known[name]),
  ...[view.building, view.imagery, view.shading, !known.server, ...filterInputs()],
];

/** `role` is "after" or "before". */
export function styleOf(role) {
  const { summary, server } = known;
  const basemap = server?.basemap;
  const style = { version: 8, transition: { duration: 0 }, sources: {}, layers: [] };
  if (basemap) {
    style.sources.basemap = basemapSource(basemap);
    style.layers.push(...basemapLayers(basemap));
  }
  if (!summary) return style;

  Object.assign(style.sources, sources(summary, role));
  const status = (value) => ({ source: "ground", filter: ["==", ["get", "status"], value] });
  const assessed = { ...PLAIN_EDGE, "fill-color": "#3d4652", "fill-opacity": basemap ? 0.25 : 1 };
  const imagery = { id: "imagery", type: "raster", source: "imagery", paint: { "raster-fade-duration": 0 } };
  const [dots, ...outlines] = buildingLayers(summary.classes);
  style.layers.push(
    { id: "assessed", type: "fill", ...status("assessed"), paint: assessed },
    ...(view.imagery && known.ground?.[`has_${role}`] ? [imagery] : []),
    dots,
    ...(view.shading ? zoneLayers() : []),
    { id: "not-assessed", type: "fill", ...status("not_assessed"), paint: { ...PLAIN_EDGE, "fill-pattern": "hatching" } },
    { id: "failed", type: "line", ...status("failed"), paint: { "line-color": "#fff", "line-dasharray": [4, 3] } },
    ...outlines,
    ...(view.shading ? zoneNames() : []),
    ...(known.corners ? draftLayers() : []),
  );
  if (server.terrain && known.isTilted) {
    const tiles = [`${url`map/terrain`}/{z}/{x}/{y}`];
    style.sources.terrain = { type: "raster-dem", tiles, encoding: "terrarium", tileSize: 256, maxzoom: FINEST_ZOOM };
    style.terrain = { source: "terrain" };
  }
  return style;
}

function sources(summary, role) {
  const tiles = (path) => `${url`map/collections/${summary.id}`}/${path}/{z}/{x}/{y}?${runQuery(summary)}`;
  const imagery = `${tiles(`imagery/${role}`)}&v=${summary.imagery_version}`;
  const shapes = (data) => ({ type: "geojson", data: data ?? NOTHING });
  return {
    imagery: { type: "raster", tiles: [imagery], tileSize: 512, maxzoom: 20 },
    buildings: { type: "vector", tiles: [tiles("buildings")], maxzoom: FINEST_ZOOM },
    ground: shapes(known.ground),
    zones: shapes(known.zones && zoneShapes(known.zones)),
    photos: shapes(known.photos),
    draft: shapes(known.corners && draftShapes(known.corners)),
  };
}
