// The form that adds overhead imagery to a collection.

import { json, url } from "../api.js";
import { $, element, quiet, warning } from "../dom.js";
import { view, watch } from "../state.js";
import { corrected, CORRECTIONS, field } from "./corrections.js";
import { start } from "./jobs.js";
import { isHidden, isPhoto } from "./kinds.js";
import { skipped } from "./send.js";
import { refuse, task, titleOf } from "./tasks.js";

const DEFAULT_COLLECTION = "uploads";
const VECTORS = ".geojson,.json,.gpkg,.parquet,.geoparquet,.zip";
const BAD_REQUEST = 400;

/** The nodes of the form. `take` is given the files that are chosen. */
export function sceneForm(take) {
  const input = element("input", { id: "scenes", type: "file", multiple: true });
  input.onchange = () => {
    take([...input.files]);
    input.value = "";
  };
  const hint = element("span", { className: "quiet" }, "with any .tfw, .prj or .aux.xml");
  const drop = element("label", { className: "drop" }, input, element("b", {}, "Drop GeoTIFFs"), " or choose them", hint);

  const collection = element("input", { id: "collection", value: DEFAULT_COLLECTION, autocomplete: "off" });
  collection.oninput = collectionFault;
  // A scene can overrule what stands, so it joins the open event only on request.
  const useOpen = element("button", { className: "button", hidden: true });
  useOpen.onclick = () => {
    collection.value = view.collection;
    collectionFault();
    offerOpen();
  };
  function offerOpen() {
    useOpen.textContent = `Add to ${view.collection} instead`;
    useOpen.hidden = !view.collection || view.collection === collection.value.trim();
  }
  collection.addEventListener("input", offerOpen);
  watch(() => [view.collection], offerOpen);
  return [
    element("h3", {}, "Add imagery"),
    drop,
    element("label", { className: "row quiet" }, "into collection", collection),
    element("div", { id: "collection-fault", role: "alert" }),
    useOpen,
    options(),
  ];
}

function options() {
  const labelled = (text, properties) =>
    element("label", { className: "row quiet" }, element("span", {}, text), element("input", properties));
  const form = element("form", { id: "scene-options", onsubmit: (event) => event.preventDefault() },
    labelled("Footprints", { name: "footprints", type: "file", accept: VECTORS }),
    labelled("Zones", { name: "zones", type: "file", accept: VECTORS }),
    labelled("Before", { name: "before", type: "file", multiple: true }),
    labelled("Captured (UTC)", { name: "datetime", type: "datetime-local" }),
    ...CORRECTIONS.map((name) => field(name)),
    quiet("Set these first. Footprints, zones and before imagery stay for later scenes."),
    element("button", { className: "button", type: "reset" }, "Clear"));
  // What is set applies to the next scenes, so it must show while the form is folded away.
  const title = "Footprints, zones and corrections";
  const summary = element("summary", { className: "quiet" }, title);
  const details = element("details", {}, summary, form);
  details.ontoggle = form.oninput = () => {
    const isSet = ({ type, checked, value }) => (type === "checkbox" ? checked : value);
    const count = [...form.querySelectorAll("input")].filter(isSet).length;
    summary.textContent = count && !details.open ? `${title}: ${count} set` : title;
  };
  return details;
}

/** Show what is wrong with the collection's name, and return it. */
async function collectionFault() {
  const name = $("collection").value.trim();
  const explain = ({ status, message }) => (status === BAD_REQUEST ? message : null);
  const fault = await json(url`uploads/check?collection=${name}`).catch(explain);
  if (name === $("collection").value.trim()) {
    $("collection").ariaInvalid = String(Boolean(fault));
    $("collection-fault").replaceChildren(...(fault ? [warning(fault)] : []));
  }
  return fault;
}

export async function addScenes(files) {
  const form = $("scene-options");
  const collection = $("collection").value.trim();
  const fault = await collectionFault();
  if (fault || !form.checkValidity()) {
    const again = element("button", { className: "button primary" }, "Try again");
    const row = refuse(files, fault ?? "One of the corrections is not filled in as its example shows.", again);
    again.onclick = () => {
      row.remove();
      addScenes(files);
    };
    return fault ? $("collection").focus() : revealFault(form);
  }

  const scenes = files.filter((file) => !isHidden(file) && !isPhoto(file, files));
  const row = task(titleOf(scenes.length ? scenes : files));
  const why = (file) => (isHidden(file) ? "is a hidden file" : "is a photo or video, which belongs on a building's card");
  row.remark(...skipped(files.filter((file) => !scenes.includes(file)).map((file) => `${file.name}: ${why(file)}.`)));
  if (!scenes.length) return row.end("Nothing was run.");

  const { footprints, zones, before, datetime } = form.elements;
  const others = { footprints: [...footprints.files], zones: [...zones.files], before: [...before.files] };
  const settings = { collection, ...corrected(form), ...(datetime.value && { datetime: `${datetime.value}Z` }) };
  forgetCorrections(form);
  await start(row, "detect", [...scenes, ...Object.values(others).flat()], (hrefs) => {
    const scene = scenes.filter((file) => hrefs.has(file)).map((file) => hrefs.get(file));
    if (!scene.length || !Object.values(others).flat().every((file) => hrefs.has(file))) return null;
    const inputs = { scene, ...settings };
    for (const [name, own] of Object.entries(others)) {
      if (own.length) inputs[name] = name === "before" ? own.map((file) => hrefs.get(file)) : hrefs.get(own[0]);
    }
    return inputs;
  });
}

function revealFault(form) {
  form.parentElement.open = true;
  form.reportValidity();
}

/** A CRS or a date that was right for one delivery would silently misplace or misdate the next. */
function forgetCorrections(form) {
  for (const name of [...CORRECTIONS, "datetime"]) Object.assign(form.elements[name], { value: "", checked: false });
  form.dispatchEvent(new Event("input"));
}
