// What the filters let through: as counts for the panel, as an expression for the map, and as CQL2 for a download.

import { sum } from "./dom.js";
import { view } from "./state.js";

export const filterInputs = () => [view.hidden, view.percent, view.unmatched];

const isShown = ({ name }) => !view.hidden.includes(name);

/** How many buildings of one of the summary's classes pass. */
export const passing = (each) => (isShown(each) ? sum(each.scores.slice(view.percent)) : 0);

export const passingUnmatched = (each) =>
  isShown(each) && view.unmatched ? sum(each.unmatched_scores.slice(view.percent)) : 0;

export const mapFilter = () => [
  "all",
  ["!", ["in", ["get", "class"], ["literal", view.hidden]]],
  [">=", ["get", "score"], view.percent],
  ["any", view.unmatched, ["!", ["get", "unmatched"]]],
];

/** CQL2 JSON, or null if nothing is filtered. A building with no score passes, as it does on the map. */
export function cqlFilter({ classes, run }, withUnmatched) {
  const test = (op, property, ...values) => ({ op, args: [{ property }, ...values] });
  const hasUnmatched = classes.some((each) => sum(each.unmatched_scores));
  const conditions = [
    ...classes.filter((each) => !isShown(each)).map(({ name }) => test("<>", "class", name)),
    view.percent && { op: "or", args: [test(">=", "score", view.percent / 100), test("isNull", "score")] },
    !withUnmatched && hasUnmatched && test("<>", "found_in", "unmatched"),
    run && test("=", "run_id", run),
  ].filter(Boolean);
  return conditions.length > 1 ? { op: "and", args: conditions } : (conditions[0] ?? null);
}

/** A score as the filter sees it: 0.597 is shown as 0.59, since a filter at 0.60 hides it. */
export function shownScore(score) {
  const nearest = Math.round(score * 100);
  return ((nearest / 100 > score ? nearest - 1 : nearest) / 100).toFixed(2);
}
