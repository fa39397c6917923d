// A button that asks before it does something that cannot be undone.

import { element, warning } from "../dom.js";

/** `act` is called once `yes` has been pressed under the `question`. If it fails, that is shown in its place. */
export function confirmed({ label, question, yes }, act) {
  const button = element("button", { className: "button" }, label);
  const node = element("div", { className: "confirmed" }, button);
  const accept = element("button", { className: "button danger" }, yes);
  const keep = element("button", { className: "button" }, "Keep it");
  const answers = element("div", { className: "row" }, keep, accept); // A second click in one place keeps it.
  button.onclick = () => {
    node.replaceChildren(warning(question), answers);
    keep.focus();
  };
  keep.onclick = () => {
    node.replaceChildren(button);
    button.focus();
  };
  accept.onclick = async () => {
    accept.disabled = keep.disabled = true;
    try {
      await act();
      node.replaceChildren(button);
    } catch (error) {
      node.replaceChildren(warning(error.message), button);
    }
    accept.disabled = keep.disabled = false;
  };
  return node;
}
