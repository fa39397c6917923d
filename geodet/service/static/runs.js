// The list of runs, newest first, from the STAC API.

import { json, url } from "./api.js";
import { $, element, tally, warning } from "./dom.js";
import { dated } from "./panel.js";

const PAGE = 25;
const FIELDS = "id,collection,bbox,properties";

let limit = PAGE;
let listed = "";

export const keyOf = ({ collection, id }) => `${collection}/${id}`;
export const linkedRun = () => new URLSearchParams(location.search).get("run");

export function markCurrent() {
  for (const button of $("runs").querySelectorAll("button")) button.ariaCurrent = button.value === linkedRun();
}

/** Bring the list up to date, and return its Items. */
export async function listRuns(open) {
  const { features, links } = await json(url`stac/search?sortby=-created&limit=${limit}&fields=${FIELDS}`);
  const state = features.map((item) => keyOf(item) + item.properties.created).join();
  if (state !== listed) $("runs").replaceChildren(...features.map((item) => entry(item, open)));
  listed = state;
  markCurrent();
  $("older").hidden = !links.some(({ rel }) => rel === "next");
  $("older").onclick = () => ((limit += PAGE), listRuns(open));
  return features;
}

/** A damaged run folder is in no list and no layer, so say that it exists. */
export async function listUnreadable() {
  const { collections } = await json(url`features/collections`);
  const causes = collections.flatMap((collection) => Object.entries(collection["geodet:unreadable_runs"]));
  $("unreadable").replaceChildren(...causes.map(([run, cause]) => warning(`Run ${run} cannot be read: ${cause}`)));
}

function entry(item, open) {
  const { title, "geodet:status": status, "geodet:view": view, "label:overviews": overviews } = item.properties;
  const counts = Object.fromEntries(overviews[0].counts.map(({ name, count }) => [name, count]));
  const notes = [view === "ground" && "Photos", status === "partial" && "Partial"].filter(Boolean);
  const line = (text) => element("span", { className: "quiet" }, text);
  const button = element("button", { value: keyOf(item), onclick: () => open(item) },
    element("b", {}, title),
    line(`${item.collection} · ${dated(item)}`),
    line([...notes, tally(counts) || "Nothing detected"].join(" · ")));
  return element("li", {}, button);
}
