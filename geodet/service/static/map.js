// The MapLibre map. It is given its whole style at each change, and MapLibre applies the difference.

import * as maplibre from "./maplibre/maplibre-gl.mjs";
import { explain, NO_ANSWER } from "./api.js";
import { $, showProblem } from "./dom.js";
import { addImage } from "./layers/images.js";
import { styleInputs, styleOf } from "./layers/style.js";
import { known, watch } from "./state.js";

const LONGEST_HIDDEN_MS = 1500; // Slow imagery must not keep the buildings from view.

// A browser opens six connections, and slow imagery must leave some for the buildings.
maplibre.setMaxParallelImageRequests(3);
maplibre.prewarm(); // Its worker starts while this thread waits for WebGL.

/** A map of the after or the before imagery, which keeps itself up to date while `isWanted()`. */
export function newMap(container, role, options, isWanted = () => true) {
  const style = { version: 8, sources: {}, layers: [] };
  const shared = { style, maxZoom: 21, fadeDuration: 0, attributionControl: false };
  const made = new maplibre.Map({ container, ...shared, ...options });
  made.setMissingStyleImageResolver((id) => addImage(made, id));
  const loaded = made.once("style.load");
  watch(() => [isWanted(), ...styleInputs()], async (isCurrent) => {
    await loaded;
    if (isCurrent() && isWanted()) made.setStyle(styleOf(role), { validate: false });
  });
  watch(() => [known.summary?.revision], () => made.getSource("buildings") && made.refreshTiles("buildings"));
  reportErrors(made);
  return made;
}

/** A map with a piece missing must say so. What was lost to an outage is asked for again when the server answers. */
function reportErrors(made) {
  const lost = new Set();
  made.on("error", async ({ sourceId, error }) => {
    const isOutage = !error.status || error.status >= 500;
    const cause = error.status ? explain(error.status, await error.body.text()) : NO_ANSWER;
    if (sourceId === "basemap") $("basemap-note").textContent = "Part of the basemap could not be loaded.";
    else if (sourceId === "imagery" && !isOutage) $("imagery-note").textContent = `Imagery is missing. ${cause}`;
    else if (!sourceId) showProblem(`The map cannot be drawn: ${error.message}`);
    else {
      lost.add(sourceId);
      showProblem(cause === NO_ANSWER ? cause : `Part of the map is missing. ${cause}`, lost);
    }
  });
  watch(() => [known.server], () => {
    for (const source of lost) if (made.getSource(source)) made.refreshTiles(source);
    lost.clear();
    showProblem("", lost);
  });
}

/** Show the first view whole. With no GPU, putting each half-drawn frame on the screen takes a quarter of the load. */
function hideUntilDrawn(made) {
  const { style } = made.getCanvas();
  const show = () => (style.visibility = "");
  style.visibility = "hidden";
  made.on("idle", () => known.ground && known.zones && show());
  setTimeout(show, LONGEST_HIDDEN_MS);
}

// From here on, the map keeps its view in the address. One that has shown nothing yet is at 0/0.
export const linkHasView = Boolean(location.hash) && !location.hash.endsWith("/0/0");
export const map = newMap("map", "after", { hash: true });
hideUntilDrawn(map);
map.addControl(new maplibre.NavigationControl({ visualizePitch: true }), "top-left");
map.addControl(new maplibre.ScaleControl());
