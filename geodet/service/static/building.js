// The card of one building: its attributes, and the photos and videos taken of it from the ground.

import { json, url } from "./api.js";
import { element, number, showCard, swatch, time, words } from "./dom.js";
import { photoSection } from "./photos.js";

const LABELS = new Map([["area_m2", "Area (m²)"], ["datetime", "Captured"]]);

export async function showBuilding(item, classes, id, { lat, lng }) {
  const address = url`map/runs/${item.collection}/${item.id}/buildings/${id}?v=${item.properties.created}`;
  const { class: name, ...attributes } = await json(address);
  const { colour } = classes.find((each) => each.name === name);
  const title = attributes.found_in === "unmatched" ? `${words(name)} (unmatched)` : words(name);
  const heading = element("div", { className: "row" }, swatch(colour), element("h2", {}, title));
  const facts = Object.entries({ ...attributes, "lat, lon": `${lat.toFixed(5)}, ${lng.toFixed(5)}` })
    .filter(([, value]) => value !== null)
    .flatMap(([key, value]) => {
      const chance = classes.find((each) => key === `p_${each.name}`);
      const label = chance ? `Chance: ${words(chance.name)}` : (LABELS.get(key) ?? words(key));
      return [element("dt", {}, label), element("dd", {}, chance ? number(value) : text(key, value))];
    });
  const building = { collection: item.collection, id: attributes.building_id, lon: lng, lat, properties: attributes };
  showCard(heading, element("dl", {}, ...facts), ...photoSection(building));
}

function text(key, value) {
  if (key === "datetime" && typeof value === "string") return time(value);
  if (["score", "area_m2"].includes(key)) return number(value);
  return typeof value === "string" ? value : JSON.stringify(value);
}
