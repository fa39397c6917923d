// The totals with their intervals, and the model's measured accuracy.

import { $, element, number, quiet, swatch, tally, warning } from "../dom.js";
import { named } from "./answers.js";

const HEADROOM = 1.1; // A bar runs from 0 to a little past its highest interval.

const widest = new Map(); // For each class, the span of all the intervals that this page has shown.

export function showFigures({ classes, counts, estimates, sentence, sampled, unvalidated, accuracy, problems }) {
  const totals = classes.map((each) => total(each, counts[each.name] ?? 0, estimates?.[each.name]));
  const others = Object.entries(counts).filter(([name]) => !classes.some((each) => each.name === name));
  const rest = tally(Object.fromEntries(others));
  $("totals").replaceChildren(...totals, quiet(rest && `Also on the map: ${rest}.`));
  $("validity").className = !estimates || unvalidated ? "unvalidated" : "";
  $("validity").textContent = validity(estimates, unvalidated);
  $("totals-note").textContent = sentence ?? "Nobody knows yet how far off these are. A random sample tells.";
  $("problems").replaceChildren(...problems.map(warning));
  if (accuracy) {
    $("accuracy").replaceChildren(accuracyTable(accuracy), quiet(`Of ${number(sampled)} sampled, before learning.`));
  } else {
    $("accuracy").replaceChildren(quiet("The random sample measures its precision and recall."));
  }
}

function validity(estimates, unvalidated) {
  if (!estimates) return "unvalidated";
  return unvalidated ? `${number(unvalidated)} unvalidated` : "estimated, with 95% intervals";
}

function total({ name, colour }, count, interval) {
  const label = element("span", {}, swatch(colour), named(name));
  const row = element("div", { className: "total" }, label, element("b", {}, number(interval?.value ?? count)));
  row.dataset.class = name;
  row.style.setProperty("--colour", colour);
  if (!interval) return row;
  const mapped = element("span", { className: "quiet mapped" }, `${number(count)} on the map`);
  const range = element("span", { className: "range" }, `${number(interval.low)} to ${number(interval.high)}`);
  row.append(bar(name, interval), mapped, range);
  return row;
}

/** The interval now, on a scale from 0, over a pale one that shows how wide it has been. */
function bar(name, { value, low, high }) {
  const earlier = widest.get(name) ?? { low, high };
  const span = { low: Math.min(earlier.low, low), high: Math.max(earlier.high, high) };
  widest.set(name, span);
  const percent = (count) => (100 * count) / (span.high * HEADROOM || 1);
  const mark = (className, from, to) => {
    const node = element("span", { className });
    node.style.left = `${percent(from)}%`;
    node.style.width = `${percent(to) - percent(from)}%`;
    return node;
  };
  const marks = [mark("widest", span.low, span.high), mark("present", low, high), mark("value", value, value)];
  const title = `It has been as wide as ${number(span.low)} to ${number(span.high)}`;
  return element("div", { className: "interval", title }, ...marks);
}

function accuracyTable(accuracy) {
  const share = (value) => element("td", {}, value === null ? "–" : `${Math.round(100 * value)}%`);
  const rows = Object.entries(accuracy).map(([name, { precision, recall }]) =>
    element("tr", {}, element("th", {}, named(name)), share(precision), share(recall)),
  );
  const column = (text, title) => element("th", { title }, text);
  const precision = column("Precision", "Of those that the model gave this class, the share that have it");
  const recall = column("Recall", "Of those that have this class, the share that the model found");
  const head = element("thead", {}, element("tr", {}, element("td"), precision, recall));
  return element("table", {}, head, element("tbody", {}, ...rows));
}
