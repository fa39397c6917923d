// The buttons that teach the grader from the reviews, and take that back.

import { json } from "../api.js";
import { $, number, time } from "../dom.js";
import { onShiftedKey } from "./keys.js";
import { route } from "./place.js";

const OFFER = "Regrades the unreviewed buildings, if cross-validation on the reviews shows a gain.";

let outcome = null; // What the last press of a button came to.

export function startLearning(onChange) {
  async function ask(method, meanwhile) {
    $("learn").disabled = $("unlearn").disabled = true;
    $("learnt").textContent = outcome = meanwhile;
    outcome = await json(route`/learning`, { method }).then(
      ({ message }) => message,
      (error) => `That failed. ${error.message}`,
    );
    $("learnt").textContent = outcome;
    $("learnt").scrollIntoView({ block: "nearest" });
    $("learn").disabled = $("unlearn").disabled = false;
    onChange();
  }
  $("learn").onclick = () => ask("POST", "Learning…");
  $("unlearn").onclick = () => ask("DELETE", "Undoing…");
  onShiftedKey("l", () => $("learn").click());
}

export function showLessons(lessons) {
  $("unlearn").hidden = !lessons.length;
  $("learnt").textContent = outcome ?? (lessons.map(described).join(" ") || OFFER);
}

function described({ learnt_at, reviews, before, after }) {
  return `Learnt from ${number(reviews)} reviews at ${time(learnt_at)}: mean F1 ${number(before)} to ${number(after)}.`;
}
