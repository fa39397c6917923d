// The next few buildings of a queue, which the server holds for this tab, with their pictures already fetched.

import { post } from "../api.js";
import { newId } from "../reviewer.js";
import { fetchEvidence } from "./evidence.js";
import { unsaved } from "./outbox.js";
import { route } from "./place.js";

const AHEAD = 6;
const KEPT = AHEAD + 6; // The pictures of the last few stay for an undo.

const session = (sessionStorage["geodet.session"] ??= newId()); // A reload gets the same buildings.
const evidence = new Map(); // Promises by building, the least recently wanted first.

/** The building's evidence, which is fetched once unless that fails or a later picture of it arrives. */
export function evidenceOf(building) {
  const key = JSON.stringify([building.building_id, building.run_id, building.scene, building.why]);
  const promise = evidence.get(key) ?? fetchEvidence(building);
  evidence.delete(key);
  evidence.set(key, promise);
  promise.catch(() => forgetEvidence(promise));
  if (evidence.size > KEPT) evidence.delete(evidence.keys().next().value);
  return promise;
}

export function forgetEvidence(promise) {
  for (const [key, each] of evidence) if (each === promise) evidence.delete(key);
}

const isLaterPicture = (now, then) =>
  now.building_id === then.building_id && (now.run_id !== then.run_id || now.scene !== then.scene);

export class Hand {
  /** In the queue's order, without the building on the screen. */
  upcoming = [];
  skipped = new Set();
  /** Whether to take buildings that other reviewers hold. */
  share = false;
  #answered = new Set(); // Those that a reply now on its way may still list.
  #current = null;
  #isLoading = false;

  constructor(queue) {
    this.queue = queue;
  }

  take() {
    this.#current = this.upcoming.shift() ?? null;
    return this.#current;
  }

  answered(building) {
    this.#answered.add(building.building_id);
  }

  /** Put a building first, ahead of the one on the screen. */
  putFirst(building) {
    const rest = [this.#current, ...this.upcoming].filter((each) => each && each.building_id !== building.building_id);
    this.upcoming = [building, ...rest];
    this.#current = null;
    this.#answered.delete(building.building_id);
  }

  /** Ask the server, one call at a time. It says whether the building on the screen has a newer picture by now. */
  async refill() {
    this.#answered = new Set(unsaved().filter(({ isUndo }) => !isUndo).map(({ review }) => review.building_id));
    const request = { session, count: AHEAD + 1, skip: [...this.skipped], share: this.share };
    const { buildings } = await post(route`/queues/${this.queue}/next`, request);
    if (!buildings.length) this.share = false;
    const isOutdated = this.#current && buildings.some((each) => isLaterPicture(each, this.#current));
    if (isOutdated) this.#current = null;
    const isPast = ({ building_id: id }) =>
      this.#answered.has(id) || this.skipped.has(id) || id === this.#current?.building_id;
    this.upcoming = buildings.filter((building) => !isPast(building));
    return isOutdated;
  }

  /** One building at a time, so that the nearest comes soonest and an answer never waits for a connection. */
  async preload() {
    if (this.#isLoading) return;
    this.#isLoading = true;
    try {
      let loaded;
      while (loaded !== this.upcoming) {
        loaded = this.upcoming;
        for (const building of [this.#current, ...loaded].filter(Boolean)) await evidenceOf(building);
      }
    } catch {
      // It is tried again, and reported, when that building's turn comes.
    }
    this.#isLoading = false;
  }

  /** Let other reviewers have these buildings, even as the page closes. */
  release() {
    const body = new Blob([JSON.stringify({ session, count: 0 })], { type: "application/json" });
    navigator.sendBeacon(route`/queues/${this.queue}/next`, body);
  }
}
