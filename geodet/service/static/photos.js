// The photos and videos that were taken of a building from the ground.

import { json, url } from "./api.js";
import { element, quiet, showCard, warning } from "./dom.js";
import { onRefresh, refresh } from "./state.js";
import { evidence, reportLink } from "./uploads/evidence.js";
import { start } from "./uploads/jobs.js";
import { isHidden } from "./uploads/kinds.js";
import { removeButton } from "./uploads/removal.js";
import { task, titleOf } from "./uploads/tasks.js";

const NOT_FOUND = 404;

let section; // The one that was made last: its building, its node, and how to bring it up to date.

/** The building whose card is open, if any. */
export const openBuilding = () => (section?.node.isConnected ? section.building : undefined);

onRefresh(() => openBuilding() && section.update());

/** The nodes for a building's card. */
export function photoSection(building) {
  const node = element("div", { id: "evidence" }, quiet("Looking for photos…"));
  let shown;
  let asked = 0;
  async function update() {
    const turn = ++asked;
    const found = await json(url`ground/${building.collection}/buildings/${building.id}`);
    const state = JSON.stringify(found);
    if (turn !== asked || state === shown) return;
    shown = state;
    node.replaceChildren(...(found.level ? evidence(found, refresh) : [quiet("No photos yet.")]));
  }
  section = { building, node, update };
  update().catch(({ message }) => node.replaceChildren(warning(message)));

  const input = element("input", { type: "file", id: "photos", accept: "image/*,video/*,.heic", multiple: true });
  input.onchange = () => {
    addPhotos(building, [...input.files]);
    input.value = "";
  };
  const drop = element("label", { className: "drop" }, input, element("b", {}, "Add photos or a video"));
  return [element("h3", {}, "From the ground"), drop, node];
}

export async function addPhotos({ id, geometry }, dropped) {
  const files = dropped.filter((file) => !isHidden(file));
  if (!files.length) return;
  const outline = geometry?.type.endsWith("Polygon") ? geometry : undefined;
  const inputsOf = (hrefs) => hrefs.size && { files: [...hrefs.values()], building: id, outline };
  await start(task(`${titleOf(files)}, for building ${id}`), "survey", files, inputsOf);
}

/** The nodes for the card of a survey's STAC Item. */
export async function surveyCard(item) {
  const node = element("div");
  async function update() {
    const { title, report, buildings } = await json(url`ground/${item.collection}/surveys/${item.id}`);
    node.replaceChildren(
      element("h2", {}, title),
      element("p", {}, reportLink(report)),
      ...buildings.flatMap((building) => evidence(building, changed)),
      removeButton("survey", item, close),
    );
  }
  const close = () => node.isConnected && showCard();
  async function changed() {
    await update().catch((error) => (error.status === NOT_FOUND ? close() : Promise.reject(error)));
    await refresh();
  }
  await update();
  return [node];
}
