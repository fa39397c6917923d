// Turns key presses into actions. A key that is held down acts once.

const actions = new Map();
const REPEATABLE = ["+", "=", "-", "tab", "arrowup", "arrowdown"];

export function onKey(keys, action) {
  for (const key of keys) actions.set(key, action);
}

/** For what a slip of the finger must not do. */
export function onShiftedKey(key, action) {
  actions.set(key, ({ shiftKey }) => shiftKey && action());
}

/** On a French keyboard the digits need Shift, so they are told by their place. */
function keyOf({ code, key }) {
  const digit = /^(?:Digit|Numpad)(\d)$/.exec(code);
  const isZoom = ["+", "=", "-"].includes(key) && !/^Digit[1-9]$/.test(code);
  return digit && !isZoom ? digit[1] : key.toLowerCase();
}

addEventListener("keydown", (event) => {
  const isTyping = event.target.matches("input") || document.querySelector("dialog[open] input");
  if (isTyping || !event.key) return;
  const key = keyOf(event);
  const isBrowsers = event.altKey || ((event.ctrlKey || event.metaKey) && key !== "z");
  if (isBrowsers) return;
  // This also stops Enter from pressing a button over and over.
  if (event.repeat && !REPEATABLE.includes(key)) return event.preventDefault();
  if (!actions.has(key)) return;
  event.preventDefault();
  actions.get(key)(event);
});
