// The lists of runs, newest first, from the STAC API.

import { json, url } from "./api.js";
import { $, element, tally, warning } from "./dom.js";
import { dated } from "./panel.js";

const PAGE = 20;
const lists = { overhead: { limit: PAGE }, ground: { limit: PAGE } };

export const keyOf = ({ collection, id }) => `${collection}/${id}`;
export const linkedRun = () => new URLSearchParams(location.search).get("run");

export function markCurrent() {
  for (const button of $("overhead").querySelectorAll("li button")) button.ariaCurrent = button.value === linkedRun();
}

/** Bring the list of overhead or of ground runs up to date, and return its Items. */
export async function listRuns(view, open) {
  const list = lists[view];
  const filter = `"geodet:view" = '${view}'`;
  const { features, links } = await json(
    url`stac/search?filter=${filter}&sortby=-created&limit=${list.limit}&fields=-assets,-links,-geometry`,
  );
  const [, entries, older] = $(view).children;
  const state = features.map((item) => keyOf(item) + item.properties.created).join();
  if (state !== list.state) entries.replaceChildren(...features.map((item) => entry(item, open)));
  list.state = state;
  markCurrent();
  $(view).hidden = !features.length;
  older.hidden = !links.some(({ rel }) => rel === "next");
  older.onclick = () => ((list.limit += PAGE), listRuns(view, open));
  return features;
}

/** A damaged run folder is in no layer, so say that it exists. */
export async function listUnreadable() {
  const causes = Object.entries((await json(url`features/collections`))["geodet:unreadable_runs"]);
  $("unreadable").replaceChildren(...causes.map(([run, cause]) => warning(`Run ${run} cannot be read: ${cause}`)));
}

function entry(item, open) {
  const { title, "geodet:status": status, "label:overviews": overviews } = item.properties;
  // A run of format version 1 counted its boxes here, and its footprints apart.
  const isVersion1 = item.properties["geodet:format_version"] === 1;
  const ofFootprints = (name) => (isVersion1 ? item.properties[`geodet:footprints_${name}`] : undefined);
  const counts = Object.fromEntries(overviews[0].counts.map(({ name, count }) => [name, ofFootprints(name) ?? count]));
  const line = (text) => element("span", { className: "quiet" }, text);
  const button = element("button", { value: keyOf(item), onclick: () => open(item) },
    element("b", {}, title),
    line(`${item.collection} · ${dated(item)}`),
    line((status === "partial" ? "Partial · " : "") + (tally(counts) || "Nothing detected")));
  return element("li", {}, button);
}
