// Starts the page inside report.html.

import { startApp } from "./app.js";
import { embeddedSource } from "./sources/embedded.js";

startApp(embeddedSource(JSON.parse(document.getElementById("data")?.textContent ?? "")));
