// Ties the review screen together: shows a building, takes the answer, and moves on while it is saved.

import { json, url } from "../api.js";
import { $, element } from "../dom.js";
import { askReviewer, newId, reviewer } from "../reviewer.js";
import { showAlarm } from "./alarm.js";
import { allowAnswers, buildAnswers, CANNOT_TELL } from "./answers.js";
import { showFacts, showLast, showUndone } from "./captions.js";
import { coalesced } from "./coalesced.js";
import { showFigures } from "./figures.js";
import { evidenceOf, forgetEvidence, Hand } from "./hand.js";
import { onKey, onShiftedKey } from "./keys.js";
import { showLessons, startLearning } from "./learning.js";
import { failure, saveAnswer, saveUndo, startOutbox, unsaved } from "./outbox.js";
import { nextPhoto } from "./photos.js";
import { askedBuilding, askedQueue, collection, mapAddress, rememberQueue, route } from "./place.js";
import { buildTabs, emptyState, QUEUES, SAMPLE, showQueues } from "./queues.js";
import { prepare, showBuilding, showState, toggleOutline, zoomIn, zoomOut } from "./stage.js";

const POLL_MS = 5000; // For other reviewers' answers, new deliveries, and the end of an outage.
const RETRY_MS = 2000;
const SLOW_MS = 150; // A shorter wait for a picture needs no message.
const SETTLED_MS = 100; // By then the present building is on the screen.
const NOT_FOUND = 404;

const given = []; // This page's answers, for undo: {building, review, receipt}.
let name;
let status = null;
let hand = new Hand(QUEUES.has(askedQueue) ? askedQueue : SAMPLE);
let turn = null; // The building whose turn it is: {building, evidence}. It has `evidence` once that is on the screen.
let stateKey = null;
let refreshes = 0; // Those under way.

const nextFrame = () => new Promise(requestAnimationFrame);
const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
const message = (title, text) => [element("h2", {}, title), element("p", {}, text)];

function advance() {
  const building = hand.take();
  turn = building && { building };
  showFacts(building);
  showControls();
  if (turn) present(turn);
  else cover("loading", message("Loading…"));
}

async function present(own) {
  while (turn === own) {
    const slow = setTimeout(() => turn === own && cover("loading", message("Loading the picture…")), SLOW_MS);
    try {
      const evidence = await evidenceOf(own.building).finally(() => clearTimeout(slow));
      if (turn !== own) return;
      stateKey = null;
      showBuilding(own.building, evidence);
      await nextFrame(); // A tab that nobody can see has no frames.
      own.evidence = evidence;
      if (evidence.after.problem) forgetEvidence(evidenceOf(own.building));
      showControls();
      return prepareNext(own);
    } catch (error) {
      if (turn === own) cover("failed", message("The picture did not arrive", `${error.message} Trying again…`));
      await pause(RETRY_MS);
    }
  }
}

async function prepareNext(own) {
  await pause(SETTLED_MS);
  const [next] = hand.upcoming;
  const evidence = next && (await evidenceOf(next).catch(() => null)); // A failure is reported at its own turn.
  if (evidence && turn === own) prepare(evidence);
}

function cover(key, nodes) {
  if (key === stateKey) return;
  stateKey = key;
  showState(...nodes);
  $("state").querySelector("button")?.focus();
}

function showControls() {
  const { evidence } = turn ?? {};
  const isOpen = Boolean(evidence) && !failure;
  const isPictured = isOpen && Boolean(evidence.after.usual || evidence.ground.photos.length);
  allowAnswers((answer) => isPictured || (isOpen && answer === CANNOT_TELL));
  // A sample counts only up to its first unanswered building.
  $("skip").hidden = !turn || (turn.building.queue === SAMPLE && !evidence?.after.problem);
  $("stage").dataset.building = evidence ? turn.building.building_id : "";
  showAlarm();
}

function answer(choice) {
  const { building } = turn;
  const { building_id, queue } = building;
  const review = { id: newId(), building_id, class: choice, reviewer: name, queue };
  given.push({ building, review });
  hand.answered(building);
  advance();
  showLast(given.at(-1));
  saveAnswer(review);
}

function undo() {
  if (!given.length) return;
  const { building, review } = given.pop();
  hand.putFirst(building);
  advance();
  showLast(given.at(-1));
  showUndone(review);
  saveUndo(review);
}

function skip() {
  if ($("skip").hidden) return;
  hand.skipped.add(turn.building.building_id);
  advance();
  refresh();
}

function onSaved({ review, isUndo }, receipt) {
  const own = given.find((each) => each.review.id === review.id);
  if (own && !isUndo) {
    own.receipt = receipt;
    showLast(given.at(-1));
  }
  refresh();
}

function choose(queue) {
  if (queue === hand.queue) return;
  hand = new Hand(queue);
  rememberQueue(queue);
  advance();
  refresh();
}

function showStatus() {
  $("figures").hidden = false;
  buildAnswers(status, answer);
  showQueues(hand.queue, status.queues);
  showFigures(status);
  showLessons(status.lessons);
  showControls();
}

const refill = coalesced(async () => {
  const own = hand;
  const isOutdated = await own.refill();
  if (own === hand && (isOutdated || (!turn && hand.upcoming.length))) advance();
  hand.preload();
});

// In a large collection this takes longer than an answer does, so the next buildings do not wait for it.
const recount = coalesced(async () => {
  status = await json(route``);
  showStatus();
});

async function refresh() {
  refreshes++;
  try {
    await Promise.all([refill(), recount()]).finally(() => refreshes--);
    $("outage").hidden = true;
    if (!turn && !refreshes && !unsaved().length) cover(...emptyState(hand, status, refresh));
  } catch (error) {
    if (error.status === NOT_FOUND && !turn) cover("missing", message("There is nothing to review", error.message));
    else showOutage(error);
  }
}

function showOutage(error) {
  $("outage").textContent = `${error.message} The figures may be out of date. Trying again…`;
  $("outage").hidden = false;
}

function showReviewer() {
  Object.assign($("reviewer"), { textContent: name, hidden: false });
}

async function listCollections() {
  const { collections } = await json(url`features/collections`);
  const links = collections.map(({ id }) => element("a", { href: url`review?collection=${id}` }, id));
  if (links.length === 1) return location.replace(links[0].href);
  const title = links.length ? "Choose a collection" : "There are no results to review yet";
  showState(element("h2", {}, title), ...links);
}

async function start() {
  $("collection").textContent = collection;
  $("to-map").href = mapAddress();
  name = await reviewer();
  showReviewer();
  $("reviewer").onclick = async () => {
    await askReviewer();
    name = await reviewer();
    showReviewer();
  };
  $("undo").onclick = undo;
  $("skip").onclick = skip;
  const names = [...QUEUES.keys()];
  onShiftedKey("q", () => choose(names[(names.indexOf(hand.queue) + 1) % names.length]));
  onKey(["z", "u", "backspace"], undo);
  onKey(["s"], skip);
  onKey(["o"], toggleOutline);
  onKey(["p"], nextPhoto);
  onKey(["+", "="], zoomIn);
  onKey(["-"], zoomOut);
  buildTabs(choose);
  startLearning(refresh);
  startOutbox(onSaved, showControls);
  addEventListener("pagehide", () => hand.release());

  if (askedBuilding) await json(route`/buildings/${askedBuilding}`).then(showFirst, explainMissing);
  refresh();
  setInterval(() => document.hidden || refreshes || refresh(), POLL_MS);
}

function showFirst(building) {
  hand.putFirst(building);
  advance();
  rememberQueue(hand.queue);
}

function explainMissing(error) {
  $("last").textContent = error.message;
}

addEventListener("unhandledrejection", ({ reason }) => showOutage(reason));
if (collection) start();
else listCollections();
