// Sends answers and undos in order. Each is kept in the browser until the server says that it is on disk.

import { json } from "../api.js";
import { collection, route } from "./place.js";

const PREFIX = `geodet.unsaved.${collection}/`; // A key for each, so that two tabs cannot overwrite each other's.
const PATIENCE_MS = 15_000;
const RETRY_MS = 3000;
const NOT_FOUND = 404;
const REFUSALS = [400, NOT_FOUND]; // Asking again would not help.

const waiting = Object.keys(localStorage)
  .filter((key) => key.startsWith(PREFIX))
  .map((key) => JSON.parse(localStorage[key]))
  .sort((a, b) => a.at - b.at);
let listeners;
let isSending = false;
let timer;

/** Why the first unsaved answer could not be saved, or null. */
export let failure = null;

export const unsaved = () => waiting;
export const isRefused = () => REFUSALS.includes(failure?.status);

/** `onSaved` gets each receipt, and `onChange` is called whenever `unsaved` or `failure` may have changed. */
export function startOutbox(onSaved, onChange) {
  listeners = { onSaved, onChange };
  addEventListener("beforeunload", (event) => waiting.length && event.preventDefault());
  send();
}

export function saveAnswer(review) {
  add({ review, isUndo: false });
}

/** An answer whose reply was lost may be on disk, so the undo is sent even if the answer never was. */
export function saveUndo(review) {
  remove(waiting.find((entry) => entry.review.id === review.id));
  add({ review, isUndo: true });
}

/** Give up an answer that the server refuses. */
export function discard() {
  remove(waiting[0]);
  failure = null;
  send();
}

export async function send() {
  if (isSending) return;
  isSending = true;
  clearTimeout(timer);
  try {
    while (waiting.length) {
      const entry = waiting[0];
      const receipt = await deliver(entry);
      remove(entry);
      failure = null;
      listeners.onSaved(entry, receipt);
    }
  } catch (error) {
    failure = error;
    timer = setTimeout(send, RETRY_MS);
  }
  isSending = false;
  listeners.onChange();
}

async function deliver({ review, isUndo }) {
  const options = {
    method: "POST",
    headers: { "Content-Type": "application/json" },
    signal: AbortSignal.timeout(PATIENCE_MS),
  };
  if (!isUndo) return json(route`/reviews`, { ...options, body: JSON.stringify(review) });
  try {
    const body = JSON.stringify({ reviewer: review.reviewer });
    return await json(route`/reviews/${review.id}/undo`, { ...options, body });
  } catch (error) {
    if (error.status === NOT_FOUND) return null; // The answer never arrived.
    throw error;
  }
}

function add(entry) {
  entry.at = Math.max(Date.now(), (waiting.at(-1)?.at ?? 0) + 1);
  waiting.push(entry);
  send();
  localStorage[keyOf(entry)] = JSON.stringify(entry);
}

function remove(entry) {
  if (!waiting.includes(entry)) return;
  waiting.splice(waiting.indexOf(entry), 1);
  localStorage.removeItem(keyOf(entry));
}

function keyOf({ review, isUndo }) {
  return `${PREFIX}${review.id}${isUndo ? "/undo" : ""}`;
}
