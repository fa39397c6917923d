// A building's photos and videos from the ground: a strip under the panes, and one of them enlarged.

import { $, element, warning } from "../dom.js";

let photos = [];
let enlarged = -1;

export function showPhotos(ground) {
  photos = ground.photos;
  $("enlarged").close();
  const buttons = photos.map((photo, index) =>
    element("button", { onclick: () => enlarge(index) }, media(photo, false), !index && element("kbd", {}, "P")),
  );
  const notes = ground.problem ? [warning(`Its ground photos, if any, could not be listed. ${ground.problem}`)] : [];
  $("photos").replaceChildren(...buttons, ...notes);
  $("photos").hidden = !$("photos").children.length;
}

/** Enlarge the next photo, or after the last, go back to the panes. */
export function nextPhoto() {
  enlarge($("enlarged").open ? enlarged + 1 : 0);
}

function enlarge(index) {
  enlarged = index;
  const photo = photos[index];
  if (!photo) return $("enlarged").close();
  const caption = element("span", {}, `${index + 1} of ${photos.length}: ${photo.name}`);
  const isLast = index === photos.length - 1;
  const next = element("button", { onclick: nextPhoto }, element("kbd", {}, "P"), isLast ? "Close" : "Next");
  $("enlarged").replaceChildren(media(photo, true), element("div", {}, caption, next));
  if (!$("enlarged").open) $("enlarged").showModal();
}

function media({ kind, href, name }, controls) {
  if (kind === "video") return element("video", { src: href, controls, preload: "metadata", ariaLabel: name });
  return element("img", { src: href, alt: name });
}

$("enlarged").onclick = ({ target }) => target === $("enlarged") && target.close();
