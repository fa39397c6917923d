// The two panes: before beside after, or with no before imagery, the surroundings beside the building.

import { $ } from "../dom.js";
import { drawPane, longerSide, preparePane } from "./pane.js";
import { showPhotos } from "./photos.js";

const SURROUNDINGS = 3; // How many times wider that pane's view is.
const ZOOM_STEP = 1.6;
const CLOSEST = ZOOM_STEP ** -2;
const FURTHEST = ZOOM_STEP ** 5;
const WHEEL_PX = 400; // The turn that doubles the view's width.

let shown = null;
let zoom = 1; // The view's width, as a multiple of the one that fits the building.
let isOutlined = true;

/** Each building starts with its outline. The zoom stays, since a flood needs a wider view every time. */
export function showBuilding(building, evidence) {
  shown = { building, ...evidence };
  isOutlined = true;
  $("state").hidden = true;
  $("state").replaceChildren(); // A field that is only hidden keeps the focus for a moment, and would swallow a key.
  showPhotos(evidence.ground);
  draw();
}

/** Cover the panes with a message. */
export function showState(...nodes) {
  shown = null;
  showPhotos({ photos: [] });
  $("state").replaceChildren(...nodes);
  $("state").hidden = false;
}

export function toggleOutline() {
  isOutlined = !isOutlined;
  draw();
}

export const zoomIn = () => widenBy(1 / ZOOM_STEP);
export const zoomOut = () => widenBy(ZOOM_STEP);

function widenBy(factor) {
  zoom = Math.min(Math.max(zoom * factor, CLOSEST), FURTHEST);
  draw();
}

/** Get the next building's panes ready, out of sight. */
export function prepare(evidence) {
  for (const [id, view] of viewsOf(evidence)) preparePane($(id), view);
}

function draw() {
  if (!shown) return;
  for (const [id, view] of viewsOf(shown)) {
    drawPane($(id), { ...view, building: shown.building, isOutlined });
    if (zoom > 1 && view.side.fallsShort(longerSide($(id), view.metres))) view.side.widen().then(draw);
  }
  $("outline").ariaPressed = isOutlined;
}

function viewsOf({ after, before, viewM }) {
  const metres = viewM * zoom;
  const hasBefore = before.usual || before.problem;
  const earlier = { title: before.moment === "earlier" ? "Earlier" : "Before", side: before, metres };
  const surroundings = { title: "Surroundings", side: after, metres: aroundM(after, viewM) };
  return Object.entries({ left: hasBefore ? earlier : surroundings, right: { title: "After", side: after, metres } });
}

/** It fills its pane from the usual picture, until the reviewer zooms out. */
function aroundM(after, viewM) {
  const pictured = (after.usual?.width_m ?? Infinity) / longerSide($("left"), 1);
  return Math.min(Math.min(viewM * SURROUNDINGS, pictured) * zoom, viewM * FURTHEST);
}

function followPinches(area) {
  let spread = null;
  area.ontouchend = () => (spread = null);
  area.ontouchmove = ({ touches: [first, second] }) => {
    if (!second) return;
    const now = Math.hypot(first.clientX - second.clientX, first.clientY - second.clientY);
    if (spread && now) widenBy(spread / now);
    spread = now;
  };
}

for (const pane of [$("left"), $("right")]) {
  followPinches(pane);
  pane.onwheel = (event) => {
    event.preventDefault();
    widenBy(2 ** (event.deltaY / WHEEL_PX));
  };
}
new ResizeObserver(draw).observe($("stage"));
$("outline").onclick = toggleOutline;
$("zoom-in").onclick = zoomIn;
$("zoom-out").onclick = zoomOut;
