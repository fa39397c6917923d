// The card of one building: its attributes, and the photos and videos taken of it from the ground.

import { json, url } from "./api.js";
import { element, number, quiet, showCard, swatch, time, words } from "./dom.js";
import { start } from "./jobs.js";
import { surveyed } from "./survey.js";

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
  const building = attributes.building_id;
  showCard(heading, element("dl", {}, ...facts), element("h3", {}, "From the ground"), ...photos(building));
}

function text(key, value) {
  if (key === "datetime" && typeof value === "string") return time(value);
  if (["score", "area_m2"].includes(key)) return number(value);
  return typeof value === "string" ? value : JSON.stringify(value);
}

function photos(building) {
  const tasks = element("ul");
  const findings = element("div");
  async function refresh() {
    const { jobs } = await json(url`jobs?building=${building}&status=successful&limit=1000`);
    const results = await Promise.all(jobs.map(({ jobID }) => json(url`jobs/${jobID}/results`)));
    const surveys = new Set(results.map(({ survey }) => survey.href));
    findings.replaceChildren(...(surveys.size ? await surveyed([...surveys]) : [quiet("No photos yet.")]));
  }
  async function send(files) {
    if (files.length) await start(tasks, "survey", [...files], (hrefs) => ({ files: hrefs, building })).then(refresh);
  }
  const input = element("input", { type: "file", id: "photos", accept: "image/*,video/*,.heic", multiple: true });
  input.onchange = () => (send(input.files), (input.value = ""));
  const drop = element("label", { className: "drop" }, input, element("b", {}, "Add photos or a video"));
  drop.ondrop = (event) => (event.preventDefault(), send(event.dataTransfer.files));
  refresh();
  return [drop, tasks, findings];
}
