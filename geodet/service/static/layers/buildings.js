// How buildings are drawn: dots, outlines or blocks in their class's colour, with marks for reviews and photos.

import { sum } from "../dom.js";
import { mapFilter } from "../filters.js";
import { known, view } from "../state.js";

export const OUTLINE_ZOOM = 15; // The server sends dots before this zoom, and outlines from it on.
const HEIGHT_M = 8; // Heights are not measured: every building is drawn as two storeys.
const DARK_SEVERITY = 0.9; // From here on the colour is a dark red, which alone is lost on dark ground.
const NAME = ["get", "class"];
const IS_UNMATCHED = ["get", "unmatched"];
// Not a matter of the map's zoom: a tilted map has outlines near by and dots in the distance.
const IS_DOT = ["in", "Point", ["geometry-type"]];
const IS_OUTLINE = ["!", IS_DOT];
const NOT_ASSESSED = ["==", NAME, "not_assessed"];

/** Class names, from the first drawn to the last: the worst goes on top, and of those with no order the rarest. */
const drawingOrder = (classes) =>
  classes.toSorted((a, b) => a.rank - b.rank || sum(b.scores) - sum(a.scores)).map(({ name }) => name);

/** The dots come first. */
export function buildingLayers(classes) {
  const isOneOf = (chosen) => ["in", NAME, ["literal", chosen.map((each) => each.name)]];
  const colour = ["match", NAME, ...classes.flatMap((each) => [each.name, each.colour]), "#000"];
  const ifDamaged = (yes, no) => ["case", isOneOf(classes.filter((each) => each.may_be_damage)), yes, no];
  const isDark = ["any", NOT_ASSESSED, isOneOf(classes.filter(({ rank }) => rank >= DARK_SEVERITY))];
  const order = ["index-of", NAME, ["literal", drawingOrder(classes)]];
  const source = { source: "buildings", "source-layer": "buildings" };
  const where = (...conditions) => ({ ...source, filter: [...mapFilter(), ...conditions] });
  const byZoom = (far, near) => ["interpolate", ["linear"], ["zoom"], 11, far, 14, near];
  return [
    {
      id: "dots", type: "circle", ...where(IS_DOT),
      layout: { "circle-sort-key": order },
      paint: {
        "circle-color": colour,
        "circle-opacity": ["case", IS_UNMATCHED, 0, 1],
        "circle-radius": byZoom(ifDamaged(1.8, 1.3), ifDamaged(3, 2.2)),
        "circle-stroke-color": ["case", IS_UNMATCHED, colour, "#fff"],
        "circle-stroke-width": byZoom(...[0.3, 0.8].map((rim) => ["case", IS_UNMATCHED, 0.8, isDark, rim, 0])),
      },
    },
    {
      id: "fill", type: "fill", ...where(IS_OUTLINE),
      paint: { "fill-color": colour, "fill-opacity": ["case", IS_UNMATCHED, 0, NOT_ASSESSED, 0.8, ifDamaged(0.22, 0.06)] },
    },
    {
      id: "unmatched-outline", type: "line", ...where(IS_OUTLINE, IS_UNMATCHED),
      layout: { "line-sort-key": order },
      paint: { "line-color": colour, "line-width": 1.3, "line-dasharray": [2, 2] },
    },
    {
      id: "outline", type: "line", ...where(IS_OUTLINE, ["!", IS_UNMATCHED]),
      layout: { "line-sort-key": order },
      // Dark grey is lost on the hatching that such a footprint lies on.
      paint: { "line-color": ["case", NOT_ASSESSED, "#fff", colour], "line-width": ifDamaged(2, 1.3) },
    },
    {
      id: "blocks", type: "fill-extrusion", ...where(IS_OUTLINE, ["!", IS_UNMATCHED]),
      layout: { visibility: known.isTilted ? "visible" : "none" },
      paint: { "fill-extrusion-color": colour, "fill-extrusion-height": HEIGHT_M },
    },
    {
      id: "chosen", type: "line", ...source, filter: ["==", ["get", "id"], view.building ?? ""],
      paint: { "line-color": "#fff", "line-width": 2.5, "line-gap-width": 3 },
    },
    { id: "reviewed", ...mark("reviewed", "bottom-left"), ...where(["get", "reviewed"]), minzoom: OUTLINE_ZOOM - 1 },
    { id: "photos", ...mark("photos", "bottom-right"), source: "photos" },
  ];
}

const mark = (image, anchor) => ({
  type: "symbol",
  layout: { "icon-image": image, "icon-anchor": anchor, "icon-allow-overlap": true, "icon-ignore-placement": true },
});

/** The building that is being added. */
export const draftShapes = (corners) => ({
  type: "GeometryCollection",
  geometries: [
    { type: "MultiPoint", coordinates: corners },
    { type: "LineString", coordinates: [...corners, ...corners.slice(0, 1)] },
  ],
});

export const draftLayers = () => [
  { id: "draft-sides", type: "line", source: "draft", paint: { "line-color": "#fff", "line-width": 2 } },
  { id: "draft-corners", type: "circle", source: "draft", paint: { "circle-color": "#fff", "circle-stroke-width": 1 } },
];
