/* Starts the page, follows its links, and draws it. */
import { go } from "./core/addresses.js";
import { TOKEN_KEY } from "./core/api.js";
import { draw, printable } from "./core/dom.js";
import { startSession } from "./core/session.js";
import { applyTheme } from "./core/theme.js";
import { Visit } from "./core/visit.js";
import { frame } from "./parts/frame.js";
import { loadAllPages, loadPage, openPage } from "./routes.js";

/** @import {Page} from "./core/visit.js" */

/* The old page stays this long while the next one loads, so that a quick change does not flicker. */
const LINGER_MS = 400;
/* Ages and open spans move with the clock. Drawing asks the agent for nothing. */
const TICK_MS = 1000;

const root = /** @type {HTMLElement} */ (document.getElementById("app"));
/** @type {{visit: Visit, page: Page, since: number}} */
let current;
/** @type {Visit | undefined} */
let shown;
let isDrawPending = false;
/** @type {number | undefined} */
let loadingTheRest;

function drawNow() {
  isDrawPending = false;
  const { visit, page, since } = current;
  const isNew = shown !== visit;
  if (isNew && shown && visit.isLoading && performance.now() - since < LINGER_MS) return;
  draw(root, frame(visit, page.view()));
  document.title = printable(`${page.title()} · muster`);
  if (isNew && shown) {
    scrollTo(0, 0);
    root.querySelector("main")?.focus({ preventScroll: true });
  }
  shown = visit;
  // The other pages do not hold up the first, and yet are at hand when the agent is away.
  if (!visit.isLoading) loadingTheRest ??= setTimeout(loadAllPages, LINGER_MS);
}

function redraw() {
  if (!isDrawPending) queueMicrotask(drawNow);
  isDrawPending = true;
}

function arrive() {
  current?.visit.end();
  document.querySelector("dialog")?.close();
  const visit = new Visit(new URL(location.href), redraw);
  current = { visit, page: openPage(visit), since: performance.now() };
  redraw();
  setTimeout(redraw, LINGER_MS + 10);
}

function mayLeave() {
  return !current.visit.hasUnsavedText() || confirm("Leave this page, and lose what you typed?");
}

/** @param {MouseEvent} event */
function followLink(event) {
  const link = event.target instanceof Element ? event.target.closest("a") : null;
  const isPlain = !(
    event.defaultPrevented ||
    event.ctrlKey ||
    event.metaKey ||
    event.shiftKey ||
    event.altKey
  );
  if (!isPlain || link?.origin !== location.origin || !link.pathname.startsWith("/ui/")) return;
  event.preventDefault();
  if (mayLeave()) go(link.pathname + link.search);
}

/** "/" goes to the filter. @param {KeyboardEvent} event */
function obeyShortcut(event) {
  const filter = root.querySelector("input[type=search]");
  const isTyping = event.target instanceof Element && event.target.closest("input, textarea, select, dialog");
  if (event.key !== "/" || isTyping || !(filter instanceof HTMLElement)) return;
  event.preventDefault();
  filter.focus();
}

applyTheme();
loadPage(location.pathname);
await startSession().catch(() => {}); // The page's own reads will say what is wrong.
arrive();

addEventListener("click", followLink);
addEventListener("keydown", obeyShortcut);
addEventListener("resize", redraw);
addEventListener("popstate", (event) => {
  if (!event.isTrusted || mayLeave()) arrive();
  else history.pushState(null, "", current.visit.address);
});
addEventListener("beforeunload", (event) => current.visit.hasUnsavedText() && event.preventDefault());
addEventListener("storage", (event) => (event.key === TOKEN_KEY ? location.reload() : applyTheme()));
setInterval(() => document.hidden || redraw(), TICK_MS);
