// The zones, the worst first. A click on one takes the map there.

import { zoomTo } from "../camera.js";
import { $, counted, element, number, swatch, tally, words } from "../dom.js";
import { shareAssessed, wasSeen } from "../layers/zones.js";
import { known, learn, view, watch } from "../state.js";
import { interval } from "./totals.js";

const FIRST = 5;

const damageClasses = () => known.summary.classes.filter((each) => each.may_be_damage).sort((a, b) => b.rank - a.rank);

function findings(zone) {
  if (!wasSeen(zone)) return "Not assessed: its damage is unknown";
  if (!zone.assessed) return "No building was found";
  const damage = tally(Object.fromEntries(damageClasses().map(({ name }) => [name, zone.counts[name]])));
  return `${damage || "No damage seen"} in ${counted(zone.assessed, "building")}`;
}

function estimated(zone) {
  const estimates = known.validation?.zones[zone.name] ?? {};
  const parts = damageClasses().filter(({ name }) => name in estimates);
  return parts.map(({ name }) => `${interval(estimates[name])} ${words(name)}`).join(", ");
}

function entry({ properties: zone }, position) {
  const share = wasSeen(zone) && shareAssessed(zone);
  const estimate = estimated(zone);
  const button = element("button", { disabled: !zone.focus, onclick: () => zoomTo(zone.focus) },
    element("span", { className: "row" },
      zone.shade ? swatch(zone.shade) : element("span", { className: "swatch hatched" }),
      element("b", { className: "grow" }, zone.damage && zone.focus ? `${position + 1}. ` : "", zone.name),
      share && element("span", { className: "quiet", title: `Of its ${zone.assessed_of}` }, share)),
    element("span", { className: "quiet" }, findings(zone)),
    estimate && element("span", { className: "quiet" }, `Estimate: ${estimate}`));
  return element("li", {}, button);
}

function note(unseen) {
  const key = known.zones.key.map(([label, colour]) => element("span", {}, swatch(colour), label));
  const isFiltered = view.run || view.percent || view.hidden.length;
  return [
    element("span", { className: "key" }, "With damage:", ...key),
    unseen ? `${counted(unseen, "zone")} not assessed. ` : "",
    known.validation?.estimates ? "A zone with no estimate is unvalidated. " : "",
    isFiltered ? "These count the whole collection, whatever the filters." : "",
  ];
}

watch(() => [known.zones, known.validation, known.showsAllZones, view.run, view.percent, view.hidden], () => {
  const zones = (known.summary && known.zones?.features) ?? [];
  $("zones").hidden = !zones.length;
  if (!zones.length) return;
  const title = known.zones.is_grid ? "Worst places" : "Zones, the worst first";
  $("zones-title").textContent = known.validation?.estimates ? title : `${title} · unvalidated`;
  $("zone-list").replaceChildren(...(known.showsAllZones ? zones : zones.slice(0, FIRST)).map(entry));
  $("more-zones").hidden = zones.length <= FIRST;
  $("more-zones").textContent = known.showsAllZones ? "Show fewer" : `Show all ${number(zones.length)}`;
  $("zones-note").replaceChildren(...note(zones.filter(({ properties }) => !wasSeen(properties)).length));
});

$("more-zones").onclick = () => learn({ showsAllZones: !known.showsAllZones });
