// The line above the panes, about the building, and the line below them, about the last answer.

import { $, element, number, words } from "../dom.js";
import { mapAddress } from "./place.js";

const part = (...children) => element("span", {}, ...children);
const strong = (name) => element("b", {}, words(name));

export function showFacts(building) {
  $("to-map").href = mapAddress(building?.grade && building.building_id); // The map shows the model's answer.
  $("facts").replaceChildren(...(building ? facts(building).filter(Boolean) : []));
}

function facts({ grade, review, why, zone, area_m2 }) {
  return [
    grade ? graded(grade, review) : part("The model's answer is hidden until you give yours"),
    why && element("span", { className: "why" }, why),
    zone && part(zone),
    area_m2 && part(`${number(Math.round(area_m2))} m²`),
  ];
}

function graded({ class: name, score }, review) {
  if (review) return part(`${review.reviewer} said `, strong(review.class));
  return part("The model says ", strong(name), score !== null && `, with a score of ${score.toFixed(2)}`);
}

/** `last` has the `review`, and its `receipt` once it is on disk. */
export function showLast(last) {
  $("undo").disabled = !last;
  if (!last) return $("last").replaceChildren();
  const { review, receipt } = last;
  const parts = [part("You said ", strong(review.class))];
  if (receipt?.model_class === review.class) parts.push(part("so did the model"));
  else if (receipt?.model_class) parts.push(part("the model said ", strong(receipt.model_class)));
  $("last").replaceChildren(...parts, part(receipt ? "saved" : "saving…"));
}

export function showUndone(review) {
  $("last").replaceChildren(part("Took back ", strong(review.class)));
}
