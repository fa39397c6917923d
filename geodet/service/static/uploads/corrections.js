// The fields that correct a scene: its CRS, its bands, and whether it may be coarse.

import { element, quiet, warning } from "../dom.js";

const FIELDS = {
  crs: {
    label: "CRS",
    placeholder: "such as EPSG:32617",
    pattern: String.raw`\s*(\w+:)?\d+\s*`,
    title: "A code such as EPSG:32617",
  },
  bands: {
    label: "Red, green, blue bands",
    placeholder: "such as 3,2,1",
    pattern: String.raw`\s*\d+\s*,\s*\d+\s*,\s*\d+\s*`,
    title: "Three band numbers, such as 3,2,1, or 1,1,1 for a grey picture",
  },
  allow_coarse: { label: "Allow imagery coarser than 1 m", type: "checkbox" },
};

export const CORRECTIONS = Object.keys(FIELDS);

export function field(name, properties) {
  const { label, ...own } = FIELDS[name];
  const input = element("input", { name, ...own, ...properties });
  const text = element("span", {}, label);
  return element("label", { className: "row quiet" }, ...(own.type === "checkbox" ? [input, text] : [text, input]));
}

/** The inputs of a job from those of a form's fields that were filled in. */
export function corrected(form) {
  const inputs = {};
  for (const name of CORRECTIONS) {
    const input = form.elements[name];
    const value = input?.type === "checkbox" ? input.checked : input?.value.trim();
    if (value) inputs[name] = value;
  }
  return inputs;
}

/** Asks for the corrections of these `names`, starting from the `earlier` inputs, and gives them to `retry`. */
export function correctionForm(names, earlier, retry) {
  const fields = names.map((name) => field(name, { required: true, value: earlier[name] ?? "" }));
  const button = element("button", { className: "button primary" }, "Run again");
  const refusal = element("div");
  const last = element("div", { className: "row" }, button, quiet("with no second upload"));
  const form = element("form", { className: "correction" }, ...fields, last, refusal);
  form.onsubmit = async (event) => {
    event.preventDefault();
    button.disabled = true;
    await retry(corrected(form)).catch((error) => refusal.replaceChildren(warning(error.message)));
    button.disabled = false;
  };
  return form;
}
