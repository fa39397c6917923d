// Takes scenes that are dropped on the page, and has them assessed.

import { $, element } from "./dom.js";
import { followOthers, start } from "./jobs.js";
import { onRefresh, openRun } from "./state.js";

async function detect(files) {
  if (!files.length) return;
  const collection = $("collection").value.trim();
  const results = await start($("tasks"), "detect", [...files], (scene) => ({ scene, collection }));
  if (results) await openRun(results.summary.value);
}

export function startUploads() {
  const input = element("input", { id: "scenes", type: "file", accept: ".tif,.tiff,.jp2", multiple: true });
  input.onchange = () => (detect(input.files), (input.value = ""));
  const collection = element("input", { id: "collection", value: "uploads" });
  $("upload").append(
    element("h3", {}, "New scene"),
    element("label", { className: "drop" }, input, element("b", {}, "Drop a GeoTIFF"), " or choose one"),
    element("label", { className: "row quiet" }, "into collection", collection),
  );
  document.ondragover = (event) => (event.preventDefault(), document.body.classList.add("dragging"));
  document.ondragleave = () => document.body.classList.remove("dragging");
  document.ondrop = (event) => {
    document.body.classList.remove("dragging");
    if (!event.defaultPrevented) detect(event.dataTransfer.files);
    event.preventDefault();
  };
  onRefresh(followOthers);
}

/** The nodes for the panel of a run's STAC Item. */
export const runActions = (item) => [];
