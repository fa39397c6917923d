// Where the map looks: at first, and after a choice of place or tilt.

import { contains } from "./bounds.js";
import { $, element, number } from "./dom.js";
import { OUTLINE_ZOOM } from "./layers/buildings.js";
import { linkHasView, map } from "./map.js";
import { known, learn, view, watch } from "./state.js";

const TILT = 58;
const CLOSEST = 18.5;
const TOOLS_PX = 40;
const MARGIN = 0.08; // Of the map's size: room for the names of zones at the edge.

export function zoomTo([west, south, east, north]) {
  const bounds = [west, south, east < west ? east + 360 : east, north];
  const { clientWidth, clientHeight } = map.getContainer();
  const across = MARGIN * clientWidth;
  const down = MARGIN * clientHeight;
  const padding = { top: TOOLS_PX + down / 2, bottom: down, left: across, right: across };
  map.fitBounds(bounds, { padding, duration: 0, maxZoom: CLOSEST, bearing: map.getBearing() });
}

/** Whether the link names a building and no view, so that the card is to bring it into view. */
export const opensOnBuilding = !linkHasView && Boolean(view.building);

const linked = view.collection;
let shownCollection;
watch(() => [known.summary?.id, known.summary?.run], () => {
  const { summary } = known;
  if (!summary) return;
  const isLinked = shownCollection === undefined && linkHasView && (!linked || linked === summary.id);
  const isFilterLifted = shownCollection === summary.id && !summary.run;
  shownCollection = summary.id;
  // The whole of a scattered event is only specks, so it opens on its worst place.
  if (!isLinked && !isFilterLifted) zoomTo(summary.places[0]?.bbox ?? summary.bbox);
});

function placeName({ name, bbox, buildings, damage }) {
  const isHere = ({ properties: { middle } }) => middle && contains(bbox, middle);
  const zone = known.zones?.is_grid ? undefined : known.zones?.features.find(isHere);
  return `Around ${zone?.properties.name ?? name}: ${number(damage)} of ${number(buildings)} with damage`;
}

function markPlace() {
  const places = known.summary?.places ?? [];
  $("places").selectedIndex = 1 + places.findIndex(({ bbox }) => contains(bbox, map.getCenter().toArray()));
}

watch(() => [known.summary, known.zones], () => {
  const places = known.summary?.places ?? [];
  $("tools").hidden = !known.summary;
  $("whole").textContent = known.summary?.run ? "Whole run" : "Whole event";
  $("places").hidden = !places.length;
  $("places").replaceChildren(
    element("option", { disabled: true }, `${places.length} places`),
    ...places.map((place, position) => element("option", {}, `${position + 1} of ${places.length}. ${placeName(place)}`)),
  );
  markPlace();
});
$("places").onchange = () => zoomTo(known.summary.places[$("places").selectedIndex - 1].bbox);
$("whole").onclick = () => zoomTo(known.summary.bbox);

function follow() {
  markPlace();
  learn({ isTilted: map.getPitch() > 0, showsDots: map.getZoom() < OUTLINE_ZOOM });
}
map.on("moveend", follow);
map.once("load", follow);

$("tilt").onchange = () => map.easeTo({ pitch: $("tilt").checked ? TILT : 0 });
watch(() => [known.isTilted], () => ($("tilt").checked = known.isTilted));
watch(() => [known.showsDots, known.summary], () => ($("zoom-hint").hidden = !(known.showsDots && known.summary)));
