// Who is reviewing. The name is asked once, and kept for the map and the review screen alike.

import { element } from "./dom.js";

const KEY = "geodet.reviewer";

/** Resolves to the new name, or to the old one if the dialog is dismissed. With no name yet, it cannot be. */
export async function askReviewer() {
  const value = localStorage.getItem(KEY) ?? "";
  const input = element("input", { value, required: true, pattern: ".*\\S.*", maxLength: 100, autocomplete: "name" });
  const form = element("form", {},
    element("p", {}, "Each review is signed, and your name stays with it."),
    element("label", {}, "Your name ", input), " ", element("button", {}, "Continue"));
  const dialog = document.body.appendChild(element("dialog", { id: "reviewer-dialog" }, form));
  form.onsubmit = (event) => {
    event.preventDefault();
    localStorage.setItem(KEY, input.value.trim());
    dialog.close();
  };
  dialog.onkeydown = (event) => event.stopPropagation(); // Typing a name must not answer for a building.
  do {
    dialog.showModal();
    await new Promise((resolve) => (dialog.onclose = resolve));
  } while (!localStorage.getItem(KEY));
  dialog.remove();
  return localStorage.getItem(KEY);
}

export const reviewer = async () => localStorage.getItem(KEY) || askReviewer();

/** An id for a review. crypto.randomUUID needs HTTPS. */
export const newId = () =>
  Array.from(crypto.getRandomValues(new Uint8Array(16)), (byte) => byte.toString(16).padStart(2, "0")).join("");
