// The row of answers, and the key of each.

import { $, element, words } from "../dom.js";
import { onKey } from "./keys.js";

export const CANNOT_TELL = "cannot_tell";
const OTHER_KEYS = new Map([["not_a_building", ["n", "0"]], [CANNOT_TELL, ["c", "?"]]]);
const GRADE_KEYS = [..."123456789wertyiadfghjkxvbm"]; // The letters that mean nothing else.
const SETTLING_MS = 250; // The second half of a double tap must not answer for the next building.

let built;
let timer;

export const named = (name) => element("span", { className: "name" }, words(name));

/** A later run may bring other classes. Those on the screen keep their keys until the page is loaded again. */
export function buildAnswers({ classes, answers }, onAnswer) {
  built ??= [];
  if (answers.every((name) => built.includes(name))) return;
  built = [...new Set([...built, ...answers])];
  const grades = built.filter((name) => !OTHER_KEYS.has(name));
  const buttons = [...grades, ...OTHER_KEYS.keys()].map((name) => {
    const keys = OTHER_KEYS.get(name) ?? GRADE_KEYS.slice(grades.indexOf(name)).slice(0, 1);
    const hint = keys.length && element("kbd", {}, keys[0].toUpperCase());
    const button = element("button", { value: name, ariaDisabled: true }, hint, named(name));
    button.classList.toggle("other", OTHER_KEYS.has(name));
    button.style.setProperty("--colour", classes.find((each) => each.name === name)?.colour ?? "");
    const press = () => {
      if (button.ariaDisabled === "true") return;
      button.animate({ background: ["var(--colour, var(--quiet))", "var(--raised)"] }, 300);
      onAnswer(name);
    };
    button.onclick = () => {
      settle();
      press();
    };
    onKey(keys, press);
    return button;
  });
  $("answers").replaceChildren(...buttons);
}

/** `isAllowed` is asked about each answer. */
export function allowAnswers(isAllowed) {
  for (const button of $("answers").children) button.ariaDisabled = !isAllowed(button.value);
}

function settle() {
  $("answers").classList.add("settling");
  clearTimeout(timer);
  timer = setTimeout(() => $("answers").classList.remove("settling"), SETTLING_MS);
}
