// How zones are drawn: shaded as in the report, and named with their rank.

import { boundsOf, fillingZoom } from "../bounds.js";
import { number } from "../dom.js";
import { OUTLINE_ZOOM } from "./buildings.js";

const MARKED = 6; // Zooms out from filling the map, from which a zone is too small to see, and gets a mark.
const SMALL = 3.5; // And from which its name would hide it.
const FEW = 5; // Of a grid's squares, and on a phone, only the worst are named.
const IS_NARROW = matchMedia("(width < 500px)").matches;
const ZOOMS = Array.from({ length: 18 }, (_, zoom) => zoom);
export const SHADE_ZOOM = 12; // Up to here a shade outweighs the dots under it.
const OPACITIES = [0.7, 0.45, 0.3, 0.25, 0.2, 0]; // From that zoom on.
const GRID_OPACITIES = [0.5, 0.2, 0];

/** A smoothed edge needs a shader of its own, which delays the first view. */
export const PLAIN_EDGE = { "fill-antialias": false };

export const wasSeen = ({ damage }) => damage !== null;

export function shareAssessed({ assessed_share: share }) {
  if (share === null || share === 1) return "";
  return `${share < 0.01 ? "under 1" : Math.floor(share * 100 + 0.01)}% assessed`;
}

function label(zone, rank, isGrid) {
  const found = `${number(zone.damage ?? 0)} with damage`;
  if (isGrid || IS_NARROW) {
    const title = isGrid ? `No. ${rank}` : `${rank}. ${zone.name}`;
    return zone.damage && rank <= FEW ? `${title}\n${IS_NARROW ? "" : found}` : "";
  }
  if (!wasSeen(zone)) return `${zone.name}\nnot assessed`;
  return zone.damage ? `${rank}. ${zone.name}\n${found}` : `${zone.name}\n${shareAssessed(zone)}`;
}

/** Each zone's outline, and a point for its name. */
export function zoneShapes({ features, is_grid }) {
  const shapes = features.flatMap(({ geometry, properties: zone }, position) => {
    if (!geometry) return [];
    const properties = {
      position,
      zoom: fillingZoom(zone.focus),
      shade: zone.shade ?? "transparent",
      label: label(zone, position + 1, is_grid),
      is_grid,
      whole_zoom: fillingZoom(boundsOf(geometry)),
    };
    const middle = { type: "Point", coordinates: zone.middle };
    return [geometry, middle].map((geometry) => ({ type: "Feature", geometry, properties }));
  });
  return { type: "FeatureCollection", features: shapes };
}

/** A shade fades as its zone comes to fill the map, and as the imagery comes to say more. A grid's gives way sooner. */
function fading() {
  const strongest = (zoom, opacities) => opacities[Math.max(zoom - SHADE_ZOOM, 0)] ?? 0;
  const at = (zoom) => [
    "interpolate", ["linear"], ["-", zoom, ["get", "zoom"]],
    -1, ["case", ["get", "is_grid"], strongest(zoom, GRID_OPACITIES), strongest(zoom, OPACITIES)],
    0.4, 0,
  ];
  return ["interpolate", ["linear"], ["zoom"], ...ZOOMS.flatMap((zoom) => [zoom, at(zoom)])];
}

const isPointBefore = (zoom) => ["all", ["==", ["geometry-type"], "Point"], ["<", ["zoom"], zoom]];

export const zoneLayers = () => [
  {
    id: "zones", type: "fill", source: "zones",
    paint: { ...PLAIN_EDGE, "fill-color": ["get", "shade"], "fill-opacity": fading() },
  },
  {
    id: "zone-outlines", type: "line", source: "zones", filter: ["!", ["get", "is_grid"]],
    paint: { "line-color": "#fff", "line-opacity": 0.7, "line-width": 1.2 },
  },
];

const names = (id, filter, placing) => ({
  id, type: "symbol", source: "zones", filter,
  layout: {
    "text-field": ["get", "label"],
    "text-font": ["Arial Bold", "sans-serif"],
    "text-size": IS_NARROW ? 11 : 13,
    "symbol-sort-key": ["get", "position"],
    ...placing,
  },
  paint: { "text-color": "#fff", "text-halo-color": "#141a21", "text-halo-width": 1.8 },
});

/** A name lies in its zone, or beside one that it would hide. */
export function zoneNames() {
  const isBelow = (zoomsOut) => isPointBefore(["-", ["get", "whole_zoom"], zoomsOut]);
  // Filters see whole zooms. Among outlines a name hides buildings, so there it must be gone once its zone fills the map.
  const untilZoomsOut = ["case", [">=", ["get", "zoom"], OUTLINE_ZOOM], 1.2, 0.5];
  const beside = { "text-variable-anchor": ["top", "bottom"], "text-radial-offset": IS_NARROW ? 1 : 1.6 };
  return [
    {
      id: "zone-marks", type: "circle", source: "zones", filter: isBelow(MARKED),
      layout: { "circle-sort-key": ["-", ["get", "position"]] },
      paint: { "circle-color": ["get", "shade"], "circle-radius": 9, "circle-stroke-color": "#fff", "circle-stroke-width": 1.5 },
    },
    names("small-zone-names", isBelow(SMALL), beside),
    names("zone-names", ["all", isPointBefore(["-", ["get", "zoom"], untilZoomsOut]), ["!", isBelow(SMALL)]]),
  ];
}
