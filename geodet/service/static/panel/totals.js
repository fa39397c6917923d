// The collection's totals, which are also the legend and the filter by class, and how far they can be trusted.

import { url } from "../api.js";
import { $, counted, element, number, sum, swatch, tally, words } from "../dom.js";
import { filterInputs, passing, passingUnmatched } from "../filters.js";
import { change, known, view, watch } from "../state.js";

const UNVALIDATED = "No random sample has been reviewed, so nobody knows how far these counts are from the truth.";
const FILTERED = "The intervals are of all runs and all scores. Lift those filters to see them.";
const rows = new Map(); // By class. They outlive the counts, so that a box keeps the keyboard's focus.

export const interval = ({ value, low, high }) => `${number(value)} (${number(low)}–${number(high)})`;

const partOf = (shown, all) => (shown < all ? `${number(shown)} of ${number(all)}` : number(all));

function newRow({ name, colour }) {
  const box = element("input", { type: "checkbox" });
  box.oninput = () => change({ hidden: box.checked ? view.hidden.filter((each) => each !== name) : [...view.hidden, name] });
  const count = element("b", { className: "count" });
  const estimate = element("span", { className: "estimate" });
  const text = element("span", { className: "grow" }, words(name));
  return { box, count, estimate, row: element("label", { className: "row" }, box, swatch(colour), text, count, estimate) };
}

watch(() => [known.summary?.classes.map(({ name, colour }) => name + colour).join()], () => {
  rows.clear();
  for (const each of known.summary?.classes ?? []) rows.set(each.name, newRow(each));
  $("classes").replaceChildren(...[...rows.values()].map(({ row }) => row));
});

watch(() => [known.summary, known.validation, ...filterInputs()], () => {
  const { summary, validation } = known;
  $("totals").hidden = !summary;
  if (!summary) return;
  const buildings = summary.classes.filter((each) => each.is_building);
  const all = sum(buildings.map(({ count }) => count));
  $("total").textContent = `${partOf(sum(buildings.map(passing)), all)} building${all === 1 ? "" : "s"}`;

  // An interval is of the whole collection, and must not stand beside a count of a part of it.
  const estimates = !summary.run && !view.percent && validation?.estimates;
  $("totals").classList.toggle("estimated", Boolean(estimates));
  for (const each of summary.classes) {
    const { box, count, estimate } = rows.get(each.name);
    box.checked = !view.hidden.includes(each.name);
    count.textContent = partOf(passing(each), each.count);
    estimate.textContent = estimates?.[each.name] ? interval(estimates[each.name]) : "";
  }
  showUnmatched(summary.classes);
  showValidation(validation, Boolean(estimates));
});

function showUnmatched(classes) {
  const all = sum(classes.map((each) => sum(each.unmatched_scores)));
  const shown = Object.fromEntries(classes.map((each) => [each.name, passingUnmatched(each)]));
  $("unmatched").hidden = $("unmatched-note").hidden = !all;
  $("unmatched-count").textContent = partOf(sum(Object.values(shown)), all);
  $("unmatched-note").textContent = [tally(shown), "On no known building, and not counted above."].filter(Boolean).join(". ");
}

function validationWords(validation, showsEstimates) {
  if (!validation) return { badge: "", note: "" };
  if (!validation.estimates) return { badge: "Unvalidated", note: UNVALIDATED };
  if (!showsEstimates) return { badge: "Unvalidated", note: FILTERED };
  return { badge: validation.unvalidated ? "Partly validated" : "Validated", note: validation.sentence };
}

function showValidation(validation, showsEstimates) {
  const { badge, note } = validationWords(validation, showsEstimates);
  $("validation").textContent = badge;
  $("validation").classList.toggle("good", badge === "Validated");
  $("validation-note").textContent = note;
}

function period([first, last]) {
  const days = new Intl.DateTimeFormat("en-GB", { dateStyle: "medium", timeZone: "UTC" });
  return `captured ${days.formatRange(first * 1000, last * 1000)}`;
}

watch(() => [known.summary, known.ground], () => {
  const { summary, ground } = known;
  if (!summary) return;
  const facts = [
    summary.run ? "What stands from this run" : counted(summary.runs, "run"),
    ground && `${number(ground.assessed_km2)} km² assessed`,
    ground?.captured && period(ground.captured),
    !summary.run && summary.reviewed && `${number(summary.reviewed)} reviewed`,
  ];
  $("facts").textContent = facts.filter(Boolean).join(" · ");
  $("review").href = url`review?collection=${summary.id}`;
  $("gaps").replaceChildren(...gaps(summary));
});

function gaps({ id, run, partial_runs: partial, conflicts }) {
  const note = (text, properties) => element("p", { className: "warning" }, element("a", properties, text));
  const unread = `${counted(partial.length, "run")} could not read some imagery`;
  return [
    !run && partial.length > 0 && note(unread, { href: url`?collection=${id}&run=${partial[0]}` }),
    conflicts > 0 && note(`${counted(conflicts, "review")} in conflict`, { href: url`review?collection=${id}&queue=conflicts` }),
  ].filter(Boolean);
}
