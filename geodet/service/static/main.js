// Starts the page. Each module that is imported here watches `state.js`, and keeps its own part up to date.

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
import { learn } from "./state.js";
import { startUploads } from "./upload.js";

addEventListener("unhandledrejection", ({ reason }) => showProblem(reason.message));
startUploads();
learn({}); // The server may have answered already.
