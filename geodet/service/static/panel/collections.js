// The choice of collection, and what is shown while there is none.

import { $, element, warning } from "../dom.js";
import { known, open, view, watch } from "../state.js";

const names = () => known.server?.collections.map(({ id }) => id) ?? [];

watch(() => [names().join("/"), view.collection, !known.server], () => {
  $("collections").replaceChildren(...names().map((name) => element("option", { value: name }, name)));
  $("collections").value = view.collection;
  $("collections").hidden = !names().length;
  $("welcome").hidden = !known.server || Boolean(view.collection);
  document.title = view.collection ? `${view.collection} · geodet` : "geodet";
});
$("collections").onchange = () => open($("collections").value);

// A damaged run folder is in no layer, so say that it exists.
watch(() => [known.server], () => {
  const causes = Object.entries(known.server?.unreadable ?? {});
  $("unreadable").replaceChildren(...causes.map(([run, cause]) => warning(`${run} cannot be read: ${cause}`)));
});
