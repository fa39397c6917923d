// Builds the page. Text only ever enters it as text nodes, so a name or an attribute cannot become markup.

export const $ = (id) => document.getElementById(id);

export function element(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children.filter(Boolean));
  return node;
}

export const quiet = (...children) => element("p", { className: "quiet" }, ...children);
export const warning = (text) => element("p", { className: "warning" }, text);

export function swatch(colour) {
  const node = element("span", { className: "swatch" });
  node.style.background = colour;
  return node;
}

export const sum = (counts) => counts.reduce((total, count) => total + count, 0);
export const words = (name) => name.replaceAll("_", " ");
export const number = (value) => value.toLocaleString("en", { maximumFractionDigits: 2 });
export const time = (iso) => `${iso.slice(0, 16).replace("T", " ")} UTC`;
export const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;

export const tally = (counts) =>
  Object.entries(counts)
    .filter(([, count]) => count)
    .map(([name, count]) => `${number(count)} ${words(name)}`)
    .join(", ");

export function showCard(...children) {
  $("card-body").replaceChildren(...children);
  $("card").hidden = !children.length;
}

const problems = new Map();

/** Show what has gone wrong. It stays until it is clicked, or until `about` is given again with no message. */
export function showProblem(message, about = "action") {
  if (message) problems.set(about, message);
  else problems.delete(about);
  $("problem").textContent = [...new Set(problems.values())].join("\n");
  $("problem").hidden = !problems.size;
  $("problem").onclick = () => [...problems.keys()].forEach((each) => showProblem("", each));
}

/** Tell of something that is no fault, until it is clicked or replaced. */
export function showNotice(message) {
  $("notice").textContent = message;
  $("notice").onclick = () => showNotice("");
}
