// The rows of the list that floats over the map, where progress and failures stay in view whatever else is open.

import { $, element, quiet, warning } from "../dom.js";
import { isScene } from "./kinds.js";

/** A row with a progress bar. Its button cancels the work or, once that has ended, clears the row. */
export function task(title) {
  const button = element("button", {}, "Cancel");
  const bar = element("progress", { max: 100, ariaLabel: title });
  const stage = quiet();
  const remarks = element("div", { role: "status" });
  const head = element("div", { className: "row" }, element("b", { className: "grow" }, title), button);
  const row = element("li", { className: "task" }, head, bar, stage, remarks);
  $("tasks").prepend(row);
  return {
    remove: () => row.remove(),
    remark: (...nodes) => remarks.append(...nodes),
    onCancel(cancel) {
      button.onclick = cancel;
    },
    update(percent, message) {
      if (percent) bar.value = percent;
      else bar.removeAttribute("value");
      stage.textContent = message;
    },
    /** The row stays only if it has something to say. */
    end(message, onClear) {
      if (!remarks.children.length) return row.remove();
      bar.remove();
      stage.textContent = message;
      button.textContent = "Clear";
      button.onclick = () => {
        row.remove();
        onClear?.();
      };
    },
  };
}

export function titleOf(files) {
  const { name } = files.find(isScene) ?? files[0];
  return files.length > 1 ? `${name} and ${files.length - 1} more` : name;
}

/** Say why some files were not sent. */
export function refuse(files, message, ...more) {
  const row = task(titleOf(files));
  row.remark(warning(message), ...more);
  row.end("Nothing was uploaded.");
  return row;
}

const FEW = 3;

/** A node for each message, made by `show`. Of many, most are folded away. */
export function listed(messages, show) {
  if (messages.length <= FEW + 1) return messages.map((message) => show(message));
  const summary = element("summary", { className: "quiet" }, `${messages.length - FEW} more`);
  const nodes = messages.map((message) => show(message));
  return [...nodes.slice(0, FEW), element("details", {}, summary, ...nodes.slice(FEW))];
}
