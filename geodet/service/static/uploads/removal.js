// The button that removes a wrong run or survey.

import { json, url } from "../api.js";
import { refresh } from "../state.js";
import { confirmed } from "./confirm.js";

const CONSEQUENCES = {
  run: "Its files and uploaded imagery are deleted. Reviews are kept, and buildings that it overruled return.",
  survey: "Its files and uploaded photos are deleted.",
};

/** `kind` is "run" or "survey". */
export function removeButton(kind, { collection, id, properties }, onRemoved) {
  const question = `Remove “${properties.title}” from ${collection}? ${CONSEQUENCES[kind]}`;
  return confirmed({ label: `Remove this ${kind}`, question, yes: "Remove it" }, async () => {
    await json(url`runs/${collection}/${id}`, { method: "DELETE" });
    onRemoved?.();
    await refresh();
  });
}
