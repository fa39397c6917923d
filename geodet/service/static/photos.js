// The photos and videos that were taken of a building from the ground.

import { json, url } from "./api.js";
import { $, element, quiet } from "./dom.js";
import { start } from "./jobs.js";
import { surveyed } from "./survey.js";

/** The nodes for the card of a survey's STAC Item. */
export async function surveyCard(item) {
  return [element("h2", {}, item.properties.title), ...(await surveyed([item.assets["survey.json"].href]))];
}

/** The nodes for a building's card. */
export function photoSection({ id: building }) {
  const findings = element("div");
  async function refresh() {
    const { jobs } = await json(url`jobs?building=${building}&status=successful&limit=1000`);
    const results = await Promise.all(jobs.map(({ jobID }) => json(url`jobs/${jobID}/results`)));
    const surveys = new Set(results.map(({ survey }) => survey.href));
    findings.replaceChildren(...(surveys.size ? await surveyed([...surveys]) : [quiet("No photos yet.")]));
  }
  async function send(files) {
    if (files.length) await start($("tasks"), "survey", [...files], (hrefs) => ({ files: hrefs, building })).then(refresh);
  }
  const input = element("input", { type: "file", id: "photos", accept: "image/*,video/*,.heic", multiple: true });
  input.onchange = () => (send(input.files), (input.value = ""));
  const drop = element("label", { className: "drop" }, input, element("b", {}, "Add photos or a video"));
  drop.ondrop = (event) => (event.preventDefault(), send(event.dataTransfer.files));
  refresh();
  return [element("h3", {}, "From the ground"), drop, findings];
}
