// The card of one building: its class, who gave it, its attributes and its photos.

import { json, url } from "./api.js";
import { boundsOf, middleOf } from "./bounds.js";
import { opensOnBuilding, zoomTo } from "./camera.js";
import { $, element, number, quiet, showCard, swatch, time, words } from "./dom.js";
import { shownScore } from "./filters.js";
import { photoSection } from "./photos.js";
import { regrading } from "./regrade.js";
import { change, known, learn, view, watch } from "./state.js";

const LABELS = new Map([["area_m2", "Area (m²)"], ["datetime", "Captured"], ["run_id", "Run"]]);
const TOLD_ABOVE = ["class", "model_class", "graded_by", "reviewer", "reviewed_at", "answer", "conflict", "review_id"];

let mustZoom = opensOnBuilding;
let described; // The part of the open card that a review changes.

const isOnMap = () => known.summary?.id === view.collection;

watch(() => [view.collection, view.building], () => {
  described = undefined;
  showCard(...(view.building ? [quiet("Loading the building…")] : []));
});

watch(() => [view.building, isOnMap(), known.summary?.revision], async (isCurrent) => {
  if (!view.building || !isOnMap()) return;
  const { collection, building: id } = view;
  const feature = await json(url`features/collections/${collection}/items/${id}`).catch((error) => {
    if (error.status !== 404) throw error;
  });
  if (!isCurrent()) return;
  if (!feature) {
    described = undefined;
    return showCard(element("h2", {}, "No such building"), quiet(`${id} was taken back, or a later run replaced it.`));
  }
  const { geometry, properties } = feature;
  const bounds = geometry && boundsOf(geometry);
  const [lon, lat] = bounds ? middleOf(bounds) : [];
  const building = { collection, id, lon, lat, geometry, properties };
  if (mustZoom && bounds) zoomTo(bounds);
  mustZoom = false;
  if (!described) showCard((described = element("div")), ...(geometry ? photoSection(building) : []));
  const wasOpen = described.querySelector("details")?.open ?? false;
  described.replaceChildren(heading(properties), ...regrading(building), ...facts(building, wasOpen));
});

function heading({ class: name, found_in }) {
  const colour = known.summary.classes.find((each) => each.name === name)?.colour;
  const title = found_in === "unmatched" ? `${words(name)} (unmatched)` : words(name);
  return element("div", { className: "row" }, swatch(colour), element("h2", {}, title));
}

/** What a coordinator needs, and the footprint's own columns. How the model came to it is folded away. */
function facts({ lon, lat, properties }, open) {
  const position = lon === undefined ? null : `${lat.toFixed(5)}, ${lon.toFixed(5)}`;
  const score = properties.graded_by === "review" ? null : properties.score;
  const entries = Object.entries({ "lat, lon": position, ...properties, score }).filter(
    ([key, value]) => value !== null && !TOLD_ABOVE.includes(key) && !(key === "id" && value === properties.building_id),
  );
  const isTechnical = ([key]) =>
    gradeOf(key) || ["found_in", "evidence", "detection_id", "scene", "model", "run_id"].includes(key);
  const list = (chosen) => element("dl", {}, ...chosen.flatMap(fact));
  return [
    list(entries.filter((entry) => !isTechnical(entry))),
    element("details", { open }, element("summary", {}, "How it was found"), list(entries.filter(isTechnical))),
  ];
}

const gradeOf = (key) => known.summary.grades.find((name) => key === `p_${name}`);

function fact([key, value]) {
  const label = gradeOf(key) ? `Chance: ${words(gradeOf(key))}` : (LABELS.get(key) ?? words(key));
  return [element("dt", {}, label), element("dd", {}, text(key, value))];
}

function text(key, value) {
  if (typeof value === "string") return key === "datetime" ? time(value) : value;
  if (key === "score" || gradeOf(key)) return shownScore(value);
  return key === "area_m2" ? number(value) : JSON.stringify(value);
}

function close() {
  learn({ corners: null });
  change({ building: null });
  showCard();
}

$("close").onclick = close;
addEventListener("keydown", ({ key }) => key === "Escape" && close());
