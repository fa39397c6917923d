// The basemap, dimmed so that the buildings' colours stand out. Vector tiles are drawn in one plain style.

import { url } from "../api.js";

// The layers' names in the schemas of OpenMapTiles, Protomaps and Shortbread.
const WATER = ["water", "water_polygons", "ocean"];
const ROADS = ["transportation", "roads", "streets"];
const ROAD_NAMES = ["transportation_name", "roads", "street_labels"];
const PLACES = ["place", "places", "place_labels"];

export const basemapSource = ({ type, address, minzoom, maxzoom }) => ({
  type,
  tiles: [address ?? `${url`map/basemap`}/{z}/{x}/{y}`],
  minzoom,
  maxzoom,
  ...(type === "raster" && { tileSize: 256 }),
});

export function basemapLayers({ type }) {
  if (type === "raster") {
    const paint = { "raster-saturation": -0.5, "raster-brightness-max": 0.7 };
    return [{ id: "basemap", type, source: "basemap", paint }];
  }
  const each = (role, names, layer) =>
    names.map((name) => ({ id: `basemap-${role}-${name}`, source: "basemap", "source-layer": name, ...layer }));
  const named = (placement) => ({
    type: "symbol",
    layout: { "text-field": ["get", "name"], "text-font": ["sans-serif"], "text-size": 12, "symbol-placement": placement },
    paint: { "text-color": "#dfe5ec", "text-halo-color": "#2a313a", "text-halo-width": 1.2 },
  });
  const isArea = ["in", "Polygon", ["geometry-type"]];
  return [
    ...each("water", WATER, { type: "fill", filter: isArea, paint: { "fill-color": "#1d3c5a" } }),
    ...each("road", ROADS, { type: "line", paint: { "line-color": "#8793a1" } }),
    ...each("name", ROAD_NAMES, { ...named("line"), minzoom: 13 }),
    ...each("name", PLACES, named("point")),
  ];
}
