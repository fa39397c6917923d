// Takes the files that are dropped on the page or chosen: imagery goes to a collection, and photos to a building.

import { $, element } from "./dom.js";
import { addPhotos, openBuilding } from "./photos.js";
import { change, onRefresh, refresh } from "./state.js";
import { followOthers } from "./uploads/jobs.js";
import { isPhoto, isScene } from "./uploads/kinds.js";
import { removeButton } from "./uploads/removal.js";
import { addScenes, sceneForm } from "./uploads/scenes.js";
import { refuse } from "./uploads/tasks.js";

export function startUploads() {
  $("upload").append(...sceneForm((files) => take(files, false)));
  const hasFiles = (event) => event.dataTransfer.types.includes("Files");
  const isOnFileField = (event) => event.target.matches?.("#scene-options [type=file]");
  document.ondragover = (event) => {
    if (!hasFiles(event) || isOnFileField(event)) return;
    event.preventDefault();
    document.body.classList.add("dragging");
  };
  document.ondragleave = () => document.body.classList.remove("dragging");
  document.ondrop = (event) => {
    document.body.classList.remove("dragging");
    if (!hasFiles(event) || isOnFileField(event)) return;
    event.preventDefault();
    take([...event.dataTransfer.files], $("card").contains(event.target));
  };
  onRefresh(followOthers);
  refresh();
}

/** The nodes for the panel of a run's STAC Item. */
export const runActions = (item) => [removeButton("run", item, () => change({ run: null }))];

function take(files, isOnCard) {
  if (!files.length) return;
  const building = openBuilding();
  const photos = files.filter((file) => isPhoto(file, files));
  const hasImagery = files.some(isScene);
  if (!hasImagery && isOnCard && building) addPhotos(building, photos.length ? photos : files);
  else if (!hasImagery && photos.length) askWhose(photos);
  else addScenes(files);
}

/** Photos that missed the card are held until someone says which building they show. */
function askWhose(photos) {
  const add = element("button", { className: "button primary" }, "Add to the open building");
  const advice = "A photo from the ground belongs to a building: open that one's card, then add it. " +
    "A picture from above runs only together with its world file.";
  const row = refuse(photos, advice, add);
  add.onclick = () => {
    const building = openBuilding();
    if (!building) return row.update(0, "No building is open. Click one on the map first.");
    row.remove();
    addPhotos(building, photos);
  };
}
