// Starts the page. Each module that is imported here watches `state.js`, and keeps its own part up to date.

import "./load.js";
import "./card.js";
import "./clicks.js";
import "./swipe.js";
import "./panel/collections.js";
import "./panel/display.js";
import "./panel/downloads.js";
import "./panel/report.js";
import "./panel/run.js";
import "./panel/runs.js";
import "./panel/totals.js";
import "./panel/zones.js";
import { showProblem } from "./dom.js";
import { refresh } from "./state.js";
import { startUploads } from "./upload.js";

const REFRESH_MS = 5000;

addEventListener("unhandledrejection", ({ reason }) => showProblem(reason.message));
document.addEventListener("visibilitychange", () => document.hidden || refresh());
startUploads();

async function keepRefreshing() {
  if (!document.hidden) await refresh();
  setTimeout(keepRefreshing, REFRESH_MS);
}

refresh().then(() => setTimeout(keepRefreshing, REFRESH_MS));
