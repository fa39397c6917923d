// The controls for the score, and for what lies under the buildings.

import { $ } from "../dom.js";
import { change, known, view, watch } from "../state.js";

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

watch(() => [known.summary?.imagery_version, known.summary?.run], () => {
  $("display").hidden = !known.summary;
  $("imagery-note").textContent = "";
});

watch(() => [known.server], () => ($("credit").textContent = known.server?.basemap?.attribution ?? ""));
