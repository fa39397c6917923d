// The controls for the score, and for what lies under the buildings.

import { $ } from "../dom.js";
import { change, known, view, watch } from "../state.js";

const NO_IMAGERY = "Imagery is missing. Its files have moved, or the catalog was copied without .geodet/imagery.";
const SWITCHES = { imagery: "imagery", shading: "shading", "with-unmatched": "unmatched" };

for (const [id, name] of Object.entries(SWITCHES)) {
  $(id).oninput = () => change({ [name]: $(id).checked });
  watch(() => [view[name]], () => ($(id).checked = view[name]));
}

$("score").oninput = () => change({ percent: $("score").valueAsNumber });
watch(() => [view.percent], () => {
  $("score").value = view.percent;
  $("score-shown").value = (view.percent / 100).toFixed(2);
});

watch(() => [!known.summary], () => ($("display").hidden = !known.summary));
watch(() => [known.ground], () => ($("imagery-note").textContent = known.ground?.has_after === false ? NO_IMAGERY : ""));

watch(() => [known.server], () => ($("credit").textContent = known.server?.basemap?.attribution ?? ""));
