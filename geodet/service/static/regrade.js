// The part of a building's card where a person gives it another class, or takes that back.

import { json, post, url } from "./api.js";
import { element, quiet, swatch, time, warning, words } from "./dom.js";
import { newId, reviewer } from "./reviewer.js";
import { change, known, refresh } from "./state.js";

const NOT_A_BUILDING = "not_a_building";

/** Buttons that each send something to the review log. A refusal is shown under them. */
export function saving(...buttons) {
  const refusal = element("div", { role: "alert" });
  const group = element("fieldset", { className: "answers" });
  for (const { label, send, isChosen = false } of buttons) {
    const onclick = async () => {
      const name = await reviewer();
      group.disabled = true;
      refusal.replaceChildren();
      try {
        await send(name);
        await refresh();
      } catch (error) {
        refusal.append(warning(`Not saved. ${error.message}`));
      }
      group.disabled = false;
    };
    group.append(element("button", { className: "button", ariaPressed: isChosen, onclick }, ...label));
  }
  return [group, refusal];
}

export function classLabel(name) {
  const colour = known.summary.classes.find((each) => each.name === name)?.colour;
  return [name !== NOT_A_BUILDING && swatch(colour), words(name)];
}

export function regrading(building) {
  const { collection, id, properties } = building;
  const answers = [...known.summary.grades, NOT_A_BUILDING].map((name) => ({
    label: classLabel(name),
    isChosen: properties.answer === name,
    send: (reviewer) => post(url`review/${collection}/reviews`, { id: newId(), building_id: id, class: name, reviewer }),
  }));
  const undo = { label: ["Undo"], send: (reviewer) => takeBack(building, reviewer) };
  const closer = element("a", { href: url`review?collection=${collection}&building=${id}` }, "Look closer");
  return [
    opinions(properties),
    properties.conflict && warning("A later picture, or another review, disagrees with this one."),
    element("div", { className: "row" }, element("h3", { className: "grow" }, "Regrade"), closer),
    ...saving(...answers, ...(properties.reviewer ? [undo] : [])),
  ].filter(Boolean);
}

/** The model's class beside the person's. */
function opinions({ class: name, model_class, graded_by, answer, reviewer, reviewed_at }) {
  const opinion = (who, what, note) =>
    element("div", {}, quiet(who), element("b", {}, words(what)), note && quiet(note));
  const learnt = graded_by === "lesson" && name !== model_class && `${words(name)} after learning`;
  return element("div", { className: "opinions" },
    opinion("Model", model_class ?? "missed it", learnt),
    reviewer ? opinion(reviewer, answer, time(reviewed_at)) : opinion("Person", "not reviewed"));
}

async function takeBack({ collection, id, properties }, reviewer) {
  const { review } = await json(url`review/${collection}/buildings/${id}`);
  const isAsShown = review?.reviewer === properties.reviewer && review?.class === properties.answer;
  if (!isAsShown) throw new Error("Someone has just reviewed it again.");
  await post(url`review/${collection}/reviews/${review.id}/undo`, { reviewer });
  const stands = await json(url`features/collections/${collection}/items/${id}`).catch(({ status }) => status !== 404);
  if (!stands) change({ building: null });
}
