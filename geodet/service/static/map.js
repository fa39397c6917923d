// The MapLibre map: one run's imagery, what was not assessed, and its buildings.

import * as maplibre from "./maplibre/maplibre-gl.mjs";
import { url } from "./api.js";
import { sum } from "./dom.js";

const OUTLINE_ZOOM = 15; // The server sends dots before this zoom, and outlines from it on.
const FINEST_ZOOM = 17; // Tiles of this zoom place a corner to 4 cm, so they serve all closer ones.
const HEIGHT_M = 8; // Heights are not measured: every building is drawn as two storeys.
const TILT = 58;
const DARK_SEVERITY = 0.9; // From here on the colour is a dark red, which alone is lost on dark ground.
// Not a matter of the map's zoom: a tilted map has outlines near by and dots in the distance.
const IS_DOT = ["in", "Point", ["geometry-type"]];

export const linkHasView = Boolean(location.hash); // From here on, the map keeps its view in the address.
export const map = new maplibre.Map({
  container: "map",
  style: { version: 8, sources: {}, layers: [] },
  hash: true,
  maxZoom: 21,
  attributionControl: false,
});
map.addControl(new maplibre.NavigationControl({ visualizePitch: true }), "top-left");
map.addControl(new maplibre.ScaleControl());
map.setMissingStyleImageResolver((id) => map.addImage(id, hatching()));
export const loaded = map.once("load");

function hatching(size = 12) {
  const data = new Uint8Array(size * size * 4);
  for (let pixel = 0; pixel < size * size; pixel++) {
    const onStripe = (pixel + Math.floor(pixel / size)) % size === 0;
    data.set(onStripe ? [141, 150, 161, 130] : [42, 49, 58, 130], pixel * 4);
  }
  return { width: size, height: size, data };
}

/** Class names, from the first drawn to the last: the worst goes on top, and of those with no order the rarest. */
function drawingOrder(classes) {
  return classes.toSorted((a, b) => a.rank - b.rank || sum(b.scores) - sum(a.scores)).map(({ name }) => name);
}

function layers(classes) {
  const name = ["get", "class"];
  const isOneOf = (chosen) => ["in", name, ["literal", chosen.map((each) => each.name)]];
  const colour = ["match", name, ...classes.flatMap((each) => [each.name, each.colour]), "#000"];
  const ifDamaged = (yes, no) => ["case", isOneOf(classes.filter((each) => each.may_be_damage)), yes, no];
  const isDark = isOneOf(classes.filter(({ rank }) => rank >= DARK_SEVERITY));
  const buildings = { source: "buildings", "source-layer": "buildings" };
  const unmatched = { source: "buildings", "source-layer": "unmatched" };
  const order = ["index-of", name, ["literal", drawingOrder(classes)]];
  const chosen = { type: "line", filter: false, paint: { "line-color": "#fff", "line-width": 3.5 } };
  const status = (value) => ({ source: "coverage", filter: ["==", ["get", "status"], value] });
  return [
    { id: "assessed", type: "fill", ...status("assessed"), paint: { "fill-color": "#3d4652" } },
    { id: "imagery", type: "raster", source: "imagery" },
    { id: "not-assessed", type: "fill", ...status("not_assessed"), paint: { "fill-pattern": "hatching" } },
    { id: "failed", type: "line", ...status("failed"), paint: { "line-color": "#fff", "line-dasharray": [4, 3] } },
    {
      id: "unmatched-dots", type: "circle", ...unmatched, filter: IS_DOT,
      layout: { "circle-sort-key": order },
      paint: { "circle-opacity": 0, "circle-radius": 2, "circle-stroke-color": colour, "circle-stroke-width": 1 },
    },
    { id: "unmatched-fill", type: "fill", ...unmatched, paint: { "fill-opacity": 0 } }, // So that it can be clicked.
    {
      id: "unmatched-outline", type: "line", ...unmatched,
      layout: { "line-sort-key": order },
      paint: { "line-color": colour, "line-width": 1.3, "line-dasharray": [2, 2] },
    },
    {
      id: "dots", type: "circle", ...buildings, filter: IS_DOT,
      layout: { "circle-sort-key": order },
      paint: {
        "circle-color": colour,
        "circle-radius": ifDamaged(3, 2.2),
        "circle-stroke-color": "#fff",
        "circle-stroke-width": ["case", isDark, 0.7, 0],
      },
    },
    { id: "fill", type: "fill", ...buildings, paint: { "fill-color": colour, "fill-opacity": ifDamaged(0.22, 0.06) } },
    {
      id: "outline", type: "line", ...buildings,
      layout: { "line-sort-key": order },
      paint: { "line-color": colour, "line-width": ifDamaged(2, 1.3) },
    },
    {
      id: "blocks", type: "fill-extrusion", ...buildings,
      layout: { visibility: "none" },
      paint: { "fill-extrusion-color": colour, "fill-extrusion-height": HEIGHT_M },
    },
    { id: "chosen", ...buildings, ...chosen },
    { id: "unmatched-chosen", ...unmatched, ...chosen },
  ];
}

export async function draw(item, { classes, coverage, terrain }) {
  const run = url`map/runs/${item.collection}/${item.id}`;
  const tiles = (name) => [`${run}/${name}/{z}/{x}/{y}?v=${item.properties.created}`];
  const [west, , east] = item.bbox;
  const bounds = west < east ? { bounds: item.bbox } : {};
  const sources = {
    coverage: { type: "geojson", data: coverage },
    imagery: { type: "raster", tiles: tiles("imagery"), tileSize: 512, maxzoom: 20, ...bounds },
    buildings: { type: "vector", tiles: tiles("buildings"), maxzoom: FINEST_ZOOM, ...bounds },
  };
  if (terrain) {
    const tiles = [`${url`map/terrain`}/{z}/{x}/{y}`];
    sources.terrain = { type: "raster-dem", tiles, encoding: "terrarium", tileSize: 256, maxzoom: FINEST_ZOOM };
  }
  map.setTerrain(null);
  const ready = map.once("style.load");
  map.setStyle({ version: 8, sources, layers: layers(classes) }, { diff: false });
  await ready;
}

export function zoomTo([west, south, east, north]) {
  map.fitBounds([west, south, east < west ? east + 360 : east, north], { padding: 24, duration: 0, maxZoom: 19 });
}

export function filter(names, percent, withUnmatched) {
  const passes = ["all", ["in", ["get", "class"], ["literal", names]], [">=", ["get", "score"], percent]];
  map.setFilter("dots", [...passes, IS_DOT]);
  for (const layer of ["fill", "outline", "blocks"]) map.setFilter(layer, [...passes, ["!", IS_DOT]]);
  map.setFilter("unmatched-dots", [...passes, withUnmatched, IS_DOT]);
  for (const layer of ["unmatched-fill", "unmatched-outline"]) {
    map.setFilter(layer, [...passes, withUnmatched, ["!", IS_DOT]]);
  }
}

export function highlight(id) {
  if (!map.getLayer("chosen")) return;
  for (const layer of ["chosen", "unmatched-chosen"]) map.setFilter(layer, ["==", ["id"], id ?? -1]);
}

export const show = (layer, visible) => map.setLayoutProperty(layer, "visibility", visible ? "visible" : "none");
export const tilt = (on) => map.easeTo({ pitch: on ? TILT : 0, zoom: Math.max(map.getZoom(), on ? 16 : 0) });
export const showsDots = () => Boolean(map.getLayer("dots")) && map.getZoom() < OUTLINE_ZOOM;

/** Buildings stand up, on the terrain if there is one, whenever the map is tilted. Returns whether it is. */
export function followTilt() {
  const tilted = map.getPitch() > 0;
  if (!map.getLayer("blocks")) return tilted;
  show("blocks", tilted);
  if (map.getSource("terrain") && tilted !== Boolean(map.getTerrain())) {
    map.setTerrain(tilted ? { source: "terrain" } : null);
  }
  return tilted;
}

/** A click on an outline calls `choose` with the building's number; one on a dot zooms in to the outlines. */
export function onClick(choose) {
  const layers = ["blocks", "fill", "dots", "unmatched-fill", "unmatched-dots"];
  const under = ({ point }) => map.getLayer("fill") && map.queryRenderedFeatures(point, { layers })[0];
  map.on("mousemove", (event) => (map.getCanvas().style.cursor = under(event) ? "pointer" : ""));
  map.on("click", (event) => {
    const feature = under(event);
    if (feature?.layer.type === "circle") map.easeTo({ center: event.lngLat, zoom: OUTLINE_ZOOM + 1.5 });
    else choose(feature?.id, event.lngLat);
  });
}
