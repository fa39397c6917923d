// What the page's address asks for, and the addresses that follow from it.

import { url } from "../api.js";

const asked = new URLSearchParams(location.search);

export const collection = asked.get("collection");
export const askedQueue = asked.get("queue");
export const askedBuilding = asked.get("building");

/** Like `url`, beneath this collection's review routes. */
export const route = (parts, ...values) => url(["review/", parts[0], ...parts.slice(1)], collection, ...values);

export const mapAddress = (building) =>
  building ? url`?collection=${collection}&building=${building}` : url`?collection=${collection}`;

/** So that a reload opens the same queue. */
export function rememberQueue(queue) {
  history.replaceState(null, "", url`review?collection=${collection}&queue=${queue}`);
}
