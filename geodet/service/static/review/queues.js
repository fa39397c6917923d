// The queues: their tabs, their progress, and what to do when one has no building to show.

import { post } from "../api.js";
import { $, element, number } from "../dom.js";
import { route } from "./place.js";

export const SAMPLE = "sample";
export const QUEUES = new Map([
  [SAMPLE, { title: "Random sample", purpose: "Each answer narrows the intervals." }],
  ["doubtful", { title: "Most doubtful", purpose: "These teach the model, but give no interval." }],
  ["conflicts", { title: "Conflicts", purpose: "Other imagery, a ground survey or a review disagrees about these." }],
]);
const FIRST_SIZE = 150;
const FURTHER_SIZE = 50;

const heading = (text) => element("h2", {}, text);
const paragraph = (text) => element("p", {}, text);

export function buildTabs(onChoose) {
  const tabs = [...QUEUES].map(([name, { title }]) =>
    element("button", { value: name, onclick: () => onChoose(name) }, title, element("small")),
  );
  $("queues").replaceChildren(...tabs, element("kbd", { title: "The next queue" }, "Shift Q"));
}

export function showQueues(queue, progress) {
  for (const tab of $("queues").querySelectorAll("button")) {
    const { left } = progress[tab.value];
    tab.ariaCurrent = tab.value === queue;
    tab.lastChild.textContent = left ? number(left) : "";
  }
  const { done, left } = progress[queue];
  $("queue-name").textContent = QUEUES.get(queue).title;
  $("queue-purpose").textContent = QUEUES.get(queue).purpose;
  $("progress-text").textContent = done + left ? `${number(done)} of ${number(done + left)}` : "";
  Object.assign($("progress"), { max: done + left || 1, value: done });
}

/** What to show in place of a building: a `key` that changes when the words do, and a function that gives the nodes. */
export function emptyState(hand, status, onChange) {
  const { done, left } = status.queues[hand.queue];
  const button = (text, act) => element("button", { onclick: () => onChange(act()) }, text);
  if (left && hand.skipped.size) {
    const again = button("Show them again", () => hand.skipped.clear());
    return ["skipped", [heading("Only skipped buildings are left for you"), again]];
  }
  if (left) {
    const outlook = paragraph("If they stop, their buildings come to you within two minutes.");
    const share = button("Review them too", () => (hand.share = true));
    return ["held", [heading("Other reviewers have the last buildings"), outlook, share]];
  }
  if (hand.queue !== SAMPLE) {
    const none = hand.queue === "conflicts" ? "There are no conflicts" : "No doubtful building is left";
    return [hand.queue, [heading(none), paragraph("This queue fills again if a delivery brings more.")]];
  }
  if (!done) {
    const gain = paragraph("Judge some buildings drawn at random, and each count gets a 95% interval.");
    const blind = paragraph("The model's answer stays hidden until you have given yours.");
    return ["first", [heading("Draw a random sample"), gain, blind, sampleForm(FIRST_SIZE, "Draw", onChange)]];
  }
  const enlarge = sampleForm(FURTHER_SIZE, "Enlarge", onChange);
  if (status.estimates && status.unvalidated) {
    const why = paragraph(`${number(status.unvalidated)} buildings arrived after the sample was drawn.`);
    return ["new", [heading("New buildings are unvalidated"), why, enlarge]];
  }
  const next = paragraph("If the intervals are too wide to sign, add to it. Four times the reviews about halve them.");
  return [`done ${done}`, [heading("The sample is done"), next, enlarge]];
}

function sampleForm(value, action, onChange) {
  const size = element("input", { type: "number", min: 1, required: true, value });
  const button = element("button", { className: "primary" }, `${action} the sample`);
  const outcome = element("p");
  const form = element("form", {}, element("label", {}, size, "buildings"), button, outcome);
  form.onsubmit = async (event) => {
    event.preventDefault();
    button.disabled = true;
    try {
      const { queues } = await post(route`/sample`, { size: size.valueAsNumber });
      outcome.textContent = queues[SAMPLE].left ? "" : "No building is left to draw.";
    } catch (error) {
      outcome.textContent = error.message;
    }
    button.disabled = false;
    onChange();
  };
  return form;
}
