// Adds a building that the model missed: click it, or click its corners, then give its class.

import { post, url } from "./api.js";
import { $, element, quiet, showCard } from "./dom.js";
import { OUTLINE_ZOOM } from "./layers/buildings.js";
import { map } from "./map.js";
import { classLabel, saving } from "./regrade.js";
import { newId } from "./reviewer.js";
import { change, known, learn, view, watch } from "./state.js";

export const addCorner = (lonlat) => learn({ corners: [...known.corners, lonlat] });

function geometryOf(corners) {
  if (corners.length === 1) return { type: "Point", coordinates: corners[0] };
  if (corners.length > 2) return { type: "Polygon", coordinates: [[...corners, corners[0]]] };
}

function form(corners) {
  const geometry = geometryOf(corners);
  const id = newId(); // So that a second try after a lost answer adds no second building.
  async function send(name, reviewer) {
    const added = await post(url`review/${view.collection}/buildings`, { id, geometry, class: name, reviewer });
    learn({ corners: null });
    change({ building: added.building_id });
  }
  const answers = known.summary.grades.map((name) => ({ label: classLabel(name), send: (who) => send(name, who) }));
  const back = () => learn({ corners: corners.slice(0, -1) });
  return [
    element("h2", {}, "Add a building"),
    quiet("Click its middle for a 10 m square, or click each of its corners."),
    ...(geometry ? [element("h3", {}, "Save it as"), ...saving(...answers)] : []),
    corners.length > 0 && element("button", { className: "button", onclick: back }, "Take back the last click"),
  ].filter(Boolean);
}

$("add").onclick = async () => {
  if (known.corners) return $("close").click();
  await change({ building: null });
  if (map.getZoom() < OUTLINE_ZOOM + 2) map.easeTo({ zoom: OUTLINE_ZOOM + 2 });
  learn({ corners: [] });
};

watch(() => [view.collection, view.run], () => known.corners && $("close").click());

watch(() => [known.corners], () => {
  $("add").ariaPressed = Boolean(known.corners);
  map.doubleClickZoom[known.corners ? "disable" : "enable"]();
  if (known.corners) showCard(...form(known.corners));
});
