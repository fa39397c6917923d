// Shows surveys: each building's level, and its photos and videos with the boxes drawn.

import { json } from "./api.js";
import { element, quiet, tally, warning, words } from "./dom.js";

const WORST_FIRST = ["severe", "heavy", "moderate", "slight", "ungraded", "not_detected", "not_assessed"];

const fileName = (source) => source.split("/").at(-1);

/** The nodes for the survey.json files at `addresses`. A building that is in several gets its worst level. */
export async function surveyed(addresses) {
  const parts = [];
  for (const address of addresses) {
    const { buildings, observations, failures } = await json(address);
    for (const building of buildings) {
      const seen = observations.filter(({ source }) => building.sources.includes(source));
      const unread = failures.filter(({ source }) => building.unread.includes(source));
      const evidence = [
        ...unread.map(({ source, cause }) => warning(`${fileName(source)} ${cause}, so the level may be too low.`)),
        ...seen.map((observation) => figure(observation, address)),
      ];
      parts.push({ ...building, evidence });
    }
  }
  parts.sort((a, b) => WORST_FIRST.indexOf(a.level) - WORST_FIRST.indexOf(b.level));
  return [...Map.groupBy(parts, ({ name }) => name).values()].flatMap((own) => [
    level(own[0]),
    ...own.flatMap(({ evidence }) => evidence),
  ]);
}

function level({ name, level, rule }) {
  return element("div", { className: "level" },
    "Indicative level: ", element("b", {}, words(level)), quiet(`Because of: ${rule}.`), quiet(`Building ${name}`));
}

function figure({ source, kind, findings, annotated }, address) {
  const src = new URL(annotated.split("/").map(encodeURIComponent).join("/"), address).href;
  const media = kind === "video"
    ? element("video", { src, controls: true, preload: "metadata" })
    : element("a", { href: src, target: "_blank" }, element("img", { src, alt: source, loading: "lazy" }));
  const counts = {};
  for (const { name } of findings) counts[name] = (counts[name] ?? 0) + 1;
  const caption = `${fileName(source)}: ${tally(counts) || "nothing detected"}`;
  return element("figure", {}, media, element("figcaption", { className: "quiet" }, caption));
}
