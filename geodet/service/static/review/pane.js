// Draws one pane: pictures north up around a building, its outline, a caption and a scale bar.

import { element, number } from "../dom.js";

const OUTLINE = "#ff5ce1"; // No class has this colour, and no roof.
const SCALE_PX = 130;

const prepared = new Map(); // By pane: the enlarged imagery of the view that is expected next.

/** Enlarging pictures smoothly takes most of a change of building, so it is done while the reviewer looks. */
export function preparePane(pane, view) {
  const frame = frameOf(pane, view);
  if (!frame.width || !frame.height) return;
  const canvas = new OffscreenCanvas(frame.width, frame.height);
  drawImagery(canvas.getContext("2d", { alpha: false }), view.side.pictures, frame.fromMetres);
  prepared.get(pane)?.bitmap.close();
  prepared.set(pane, { pictures: view.side.pictures, key: frame.key, bitmap: canvas.transferToImageBitmap() });
}

/** `view` has `title`, `side`, `building`, `isOutlined`, and `metres` across the pane's shorter side. */
export function drawPane(pane, view) {
  const canvas = pane.querySelector("canvas");
  const { width, height, perMetre, fromMetres, key } = frameOf(pane, view);
  const context = cleared(canvas, { width, height });
  const ready = prepared.get(pane);
  if (ready?.pictures === view.side.pictures && ready.key === key) context.drawImage(ready.bitmap, 0, 0);
  else drawImagery(context, view.side.pictures, fromMetres);
  if (view.isOutlined) drawOutline(context, view.building.rings_m, fromMetres);

  const { usual, problem } = view.side;
  const caption = usual ? [element("b", {}, view.title), dated(usual.captured)] : [];
  pane.querySelector("figcaption").replaceChildren(...caption);
  canvas.ariaLabel = view.title;
  pane.querySelector(".gap").textContent = problem ? `${view.title}: no picture.\n${problem}` : "";
  drawScale(pane.querySelector(".scale"), perMetre);
}

/** The metres along the pane's longer side. */
export function longerSide(pane, metres) {
  const { clientWidth: width, clientHeight: height } = pane;
  return (metres * Math.max(width, height)) / Math.min(width, height);
}

/** The pane's size in the device's pixels, and the transform to them from metres. */
function frameOf({ clientWidth, clientHeight }, { metres }) {
  const perMetre = Math.min(clientWidth, clientHeight) / metres;
  const width = Math.round(clientWidth * devicePixelRatio);
  const height = Math.round(clientHeight * devicePixelRatio);
  const scale = perMetre * devicePixelRatio;
  const fromMetres = new DOMMatrix([scale, 0, 0, -scale, width / 2, height / 2]);
  return { width, height, perMetre, fromMetres, key: [width, height, scale].join() };
}

function drawImagery(context, pictures, fromMetres) {
  context.imageSmoothingQuality = "high";
  for (const { bitmap, transform } of pictures) {
    const [a, b, c, d, e, f] = transform;
    context.setTransform(fromMetres.multiply(new DOMMatrix([a, d, b, e, c, f])));
    context.drawImage(bitmap, 0, 0);
  }
  context.resetTransform();
  context.imageSmoothingQuality = "low";
}

function cleared(canvas, size) {
  if (canvas.width !== size.width || canvas.height !== size.height) Object.assign(canvas, size);
  const context = canvas.getContext("2d", { alpha: false });
  context.clearRect(0, 0, size.width, size.height);
  return context;
}

function drawOutline(context, rings, fromMetres) {
  context.beginPath();
  for (const ring of rings) {
    const points = ring.map(([x, y]) => fromMetres.transformPoint({ x, y }));
    context.moveTo(points[0].x, points[0].y);
    for (const { x, y } of points) context.lineTo(x, y);
    context.closePath();
  }
  context.lineJoin = "round";
  for (const [colour, width] of [["#0009", 3.5], [OUTLINE, 1.75]]) {
    context.strokeStyle = colour;
    context.lineWidth = width * devicePixelRatio;
    context.stroke();
  }
}

function drawScale(bar, perMetre) {
  const most = SCALE_PX / perMetre;
  const power = 10 ** Math.floor(Math.log10(most));
  const metres = [5, 2, 1].map((step) => step * power).find((length) => length <= most) ?? 0;
  bar.textContent = `${number(metres)} m`;
  bar.style.width = `${metres * perMetre}px`;
}

function dated(captured) {
  if (!captured) return "date unknown";
  return new Date(captured).toLocaleDateString("en-GB", { dateStyle: "medium", timeZone: "UTC" });
}
