// Fetches all that there is to see of a building: its pictures from above, and its photos from the ground.

import { explain, json, NO_ANSWER, url } from "../api.js";
import { collection, route } from "./place.js";

const NO_CONTENT = 204;
const NO_IMAGERY = [400, 404]; // Any other failure is the server's or the network's, and may pass.
const VIEW_SIZES = 2.4; // The first view is this many times as wide as the building,
const VIEW_PIXELS = 140; // and holds at least this many of the imagery's pixels,
const VIEW_M = 25; // and this much ground.
const CLOSE_VIEWS = 1.6; // A pane is seldom longer than this many times its shorter side.
const FAR_WIDTHS = 4;
const MOST_WIDTH_M = 2000;

/** The pictures of one side, from the coarsest to the finest. It has none if there is no such imagery. */
class Side {
  pictures = [];
  problem = null;
  #widened;

  constructor(building, moment) {
    this.building = building;
    this.moment = moment;
  }

  async load() {
    try {
      this.usual = await this.#add(null);
    } catch (error) {
      if (!NO_IMAGERY.includes(error.status)) throw error;
      this.problem = error.message;
    }
  }

  /** Fine imagery is reduced to fit the usual picture, so its middle is fetched again. */
  async sharpen(viewM) {
    if (this.usual?.reduction > 1) await this.#add(viewM * CLOSE_VIEWS);
  }

  widen() {
    this.#widened ??= this.#add(this.usual.width_m * FAR_WIDTHS).catch((error) => {
      this.#widened = undefined;
      throw error;
    });
    return this.#widened;
  }

  /** Whether `widen` would show more of a view that is this wide. */
  fallsShort(widthM) {
    return Boolean(this.usual) && !this.#widened && widthM > this.usual.width_m;
  }

  async #add(widthM) {
    const query = widthM ? `?width_m=${Math.min(Math.ceil(widthM), MOST_WIDTH_M)}` : "";
    const picture = await fetchPicture(route`/buildings/${this.building.building_id}/${this.moment}` + query);
    if (picture) this.pictures = [...this.pictures, picture].sort((a, b) => b.width_m - a.width_m);
    return picture;
  }
}

async function fetchPicture(address) {
  const response = await fetch(address).catch(() => Promise.reject(new Error(NO_ANSWER)));
  if (response.status === NO_CONTENT) return null;
  if (!response.ok) {
    throw Object.assign(new Error(explain(response.status, await response.text())), { status: response.status });
  }
  const bitmap = await createImageBitmap(await response.blob());
  return { ...JSON.parse(response.headers.get("Geodet-Picture")), bitmap };
}

async function fetchPhotos({ building_id }) {
  try {
    return await json(url`ground/${collection}/buildings/${building_id}`);
  } catch (error) {
    return { photos: [], problem: error.message };
  }
}

/** A conflict is often with an earlier picture of the same event, which then matters more than the one before it. */
async function fetchBefore(building) {
  const earlier = new Side(building, "earlier");
  if (building.why) await earlier.load();
  if (earlier.usual) return earlier;
  const before = new Side(building, "before");
  await before.load();
  return before;
}

/** It fails only if trying again may help. Imagery that is missing is a side's `problem`. */
export async function fetchEvidence(building) {
  const after = new Side(building, "after");
  const [ground, before] = await Promise.all([fetchPhotos(building), fetchBefore(building), after.load()]);
  const viewM = Math.max(VIEW_SIZES * building.size_m, VIEW_PIXELS * (after.usual?.pixel_m ?? 0), VIEW_M);
  await Promise.all([after.sharpen(viewM), before.sharpen(viewM)]);
  return { after, before, ground, viewM };
}
