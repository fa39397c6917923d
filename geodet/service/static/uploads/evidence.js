// Shows a building's level, and its photos and videos with the boxes drawn.

import { json } from "../api.js";
import { element, quiet, tally, warning, words } from "../dom.js";
import { confirmed } from "./confirm.js";

const NOT_FOUND = 404;

export const reportLink = (href) => element("a", { href, target: "_blank" }, "Survey report");

/** The nodes for one building, as the server describes it. `onChange` is called when a file was taken off. */
export function evidence({ name, level, rule, notes, photos, unread }, onChange) {
  const summary = element("div", { className: "level" },
    name && quiet(name), "Indicative level: ", element("b", {}, words(level)), quiet(`Because of: ${rule}.`));
  return [
    summary,
    ...notes.map((note) => warning(`Note: ${note}.`)),
    ...unread.flatMap((file) => [
      warning(`${file.name} ${file.cause}, so the level may be too low.`),
      takeOffButton(file, onChange),
    ]),
    ...photos.map((photo) => figure(photo, onChange)),
  ];
}

function figure(photo, onChange) {
  const { name, kind, href, taken, counts, report } = photo;
  const media = kind === "video"
    ? element("video", { src: href, controls: true, preload: "metadata" })
    : element("a", { href, target: "_blank" }, element("img", { src: href, alt: name, loading: "lazy" }));
  const facts = [
    `${name}: ${tally(counts) || "nothing detected"}.`,
    taken && `Taken ${taken.slice(0, 16).replace("T", " ")}.`,
    photo.by_position && "Placed here by the camera's position.",
  ];
  const caption = element("figcaption", { className: "quiet" }, `${facts.filter(Boolean).join(" ")} `, reportLink(report));
  return element("figure", {}, media, caption, takeOffButton(photo, onChange));
}

function takeOffButton({ name, copies }, onChange) {
  const question = `Take ${name} off this building? It is deleted from the survey and from the server.`;
  const unlessGone = (error) => error.status === NOT_FOUND || Promise.reject(error);
  return confirmed({ label: "Take off", question, yes: "Delete it" }, async () => {
    for (const address of copies) await json(address, { method: "DELETE" }).catch(unlessGone);
    await onChange();
  });
}
