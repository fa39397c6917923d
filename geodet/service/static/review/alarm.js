// Says, in a way that cannot be missed, that an answer is not saved.

import { $, words } from "../dom.js";
import { discard, failure, isRefused, send, unsaved } from "./outbox.js";

const TITLE = document.title;

$("retry").onclick = send;
$("discard").onclick = discard;

export function showAlarm() {
  const [first, ...others] = unsaved();
  const isFailing = Boolean(failure && first);
  $("alarm").hidden = !isFailing;
  document.title = isFailing ? `NOT SAVED · ${TITLE}` : TITLE;
  if (!isFailing) return;

  const what = first.isUndo ? "Your undo" : `Your answer “${words(first.review.class)}”`;
  const title = others.length ? `${what} and ${others.length} more are not saved.` : `${what} is not saved.`;
  const outlook = isRefused() ? "" : " This browser keeps it, and tries again every few seconds.";
  say($("alarm-title"), title);
  say($("alarm-cause"), failure.message + outlook);
  $("discard").hidden = !isRefused();
}

/** A screen reader would repeat the alert at every retry. */
function say(node, text) {
  if (node.textContent !== text) node.textContent = text;
}
