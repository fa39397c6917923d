// What a click on the map does: it chooses a building, or else zooms in to a dot or a zone.

import { addCorner } from "./add.js";
import { zoomTo } from "./camera.js";
import { OUTLINE_ZOOM } from "./layers/buildings.js";
import { SHADE_ZOOM } from "./layers/zones.js";
import { map } from "./map.js";
import { change, known } from "./state.js";

const REACH_PX = 5; // A finger does not hit a dot or a shed exactly.

function under({ x, y }, layers, reach) {
  const place = reach ? [[x - reach, y - reach], [x + reach, y + reach]] : [x, y];
  return map.queryRenderedFeatures(place, { layers: layers.filter((id) => map.getLayer(id)) })[0];
}

/** What a click there would do, if anything. */
function action({ point, lngLat }) {
  const building = under(point, ["blocks", "fill"]) ?? under(point, ["fill"], REACH_PX);
  if (building) return () => change({ building: building.properties.id });

  const named = under(point, ["zone-names", "small-zone-names", "zone-marks"])?.properties;
  const zone = named ?? under(point, ["zones"])?.properties;
  const isFarOut = zone && map.getZoom() < zone.zoom - 1;
  const toZone = () => zoomTo(known.zones.features[zone.position].properties.focus);
  if (named || (isFarOut && map.getZoom() <= SHADE_ZOOM)) return toZone;
  if (under(point, ["dots"], REACH_PX)) return () => map.easeTo({ center: lngLat, zoom: OUTLINE_ZOOM + 1.5 });
  if (isFarOut) return toZone;
}

map.on("mousemove", (event) => {
  map.getCanvas().style.cursor = known.corners ? "crosshair" : action(event) ? "pointer" : "";
});

map.on("click", (event) => {
  if (known.corners) return addCorner(event.lngLat.wrap().toArray());
  const act = action(event) ?? (() => change({ building: null }));
  act();
});
