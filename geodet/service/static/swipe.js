// Shows the before imagery left of a line that can be dragged. It is a second map, which follows the first.

import { $ } from "./dom.js";
import { map, newMap } from "./map.js";
import { change, known, learn, view, watch } from "./state.js";

export let before;

const isComparing = () => view.compare && Boolean(known.ground?.has_before);

function follow() {
  const camera = { center: map.getCenter(), zoom: map.getZoom(), bearing: map.getBearing(), pitch: map.getPitch() };
  if (isComparing()) before?.jumpTo(camera);
}

watch(() => [view.compare, known.ground?.has_before], () => {
  $("compare").hidden = !known.ground?.has_before;
  $("compare").ariaPressed = isComparing();
  $("swipe").hidden = !isComparing();
  if (!isComparing()) return;
  if (!before) {
    before = newMap("before", "before", { interactive: false }, isComparing);
    learn({}); // Its watchers have not run yet.
  }
  before.resize();
  follow();
});

map.on("move", follow);
$("compare").onclick = () => change({ compare: !view.compare, imagery: true });
$("swiper").oninput = () => $("swipe").style.setProperty("--divider", `${$("swiper").value}%`);
