// The links to the report and to its table by zone. They are of the whole collection, whatever the map's filters.

import { url } from "../api.js";
import { $ } from "../dom.js";
import { known, watch } from "../state.js";

const OPTIONS = ["scheme", "since"];

function offer() {
  const { summary } = known;
  if (!summary) return;
  const chosen = OPTIONS.filter((name) => $(name).value).map((name) => [name, $(name).value]);
  const query = chosen.length ? `?${new URLSearchParams(chosen)}` : "";
  $("report").href = url`map/collections/${summary.id}/report` + query;
  $("zone-table").href = url`map/collections/${summary.id}/zones.csv` + query;
}

watch(() => [known.summary], offer);
for (const name of OPTIONS) $(name).addEventListener("change", offer);
