// The collection's runs and the ground surveys, newest first, from the STAC API.

import { json, url } from "../api.js";
import { $, element, showCard, tally } from "../dom.js";
import { surveyCard } from "../photos.js";
import { change, known, learn, view, watch } from "../state.js";
import { dated } from "./run.js";

const PAGE = 10;

/** Keep a list of overhead or of ground runs. With `isOwn`, only those of the collection on the map. */
function list(kind, isOwn, choose) {
  const [, entries, older] = $(kind).children;
  let limit = PAGE;
  older.onclick = () => {
    limit += 2 * PAGE;
    learn({});
  };
  watch(() => [known.server?.runs_version, isOwn && view.collection, limit], async (isCurrent) => {
    // While the catalog is empty, STAC knows no property to filter by.
    const hasRuns = known.server?.runs_version && (view.collection || !isOwn);
    const filter = `"geodet:view" = '${kind}'`;
    const query = new URLSearchParams({ filter, limit, sortby: "-created", fields: "-assets,-links,-geometry" });
    if (isOwn) query.set("collections", view.collection);
    const { features, links } = hasRuns ? await json(url`stac/search?` + query) : { features: [], links: [] };
    if (!isCurrent()) return;
    entries.replaceChildren(...features.map((item) => entry(item, choose)));
    $(kind).hidden = !features.length;
    older.hidden = !links.some(({ rel }) => rel === "next");
    markCurrent();
  });
}

function entry(item, choose) {
  const { title, "geodet:status": status, "label:overviews": overviews } = item.properties;
  // A run of format version 1 counted its boxes here, and its footprints apart.
  const isVersion1 = item.properties["geodet:format_version"] === 1;
  const ofFootprints = (name) => (isVersion1 ? item.properties[`geodet:footprints_${name}`] : undefined);
  const counts = Object.fromEntries(overviews[0].counts.map(({ name, count }) => [name, ofFootprints(name) ?? count]));
  const line = (text) => element("span", { className: "quiet" }, text);
  const button = element("button", { value: item.id, onclick: () => choose(item) },
    element("b", {}, title),
    line(dated(item)),
    line((status === "partial" ? "Partial · " : "") + (tally(counts) || "Nothing detected")));
  return element("li", {}, button);
}

function markCurrent() {
  for (const button of $("overhead").querySelectorAll("li button")) button.ariaCurrent = button.value === view.run;
}

async function showRun({ id }) {
  await change({ run: id === view.run ? null : id, building: null });
  $("sidebar").scrollTo(0, 0);
}

async function showSurvey({ collection, id }) {
  learn({ corners: null });
  await change({ building: null });
  const nodes = await surveyCard(await json(url`stac/collections/${collection}/items/${id}`));
  if (!view.building) showCard(...nodes);
}

list("overhead", true, showRun);
list("ground", false, showSurvey);
watch(() => [view.run], markCurrent);
