// @ts-check
// Keeps the page current by asking for it again, and says so when that fails.
import { morph } from "./morph.js";

const PAUSE = 1000;
const PAUSE_AT_REST = 4000;
const TIMEOUT = 25_000; // longer than the server takes to give up on a fleet
const SLOW = 5000;

let tag = "";
let timer = 0;
let lastHeard = new Date();
let asking = new AbortController();

/** @param {string} html */
export function parse(html) {
  return new DOMParser().parseFromString(html, "text/html");
}

/** Asks for the page now, and then again and again while it can be seen. */
export async function refresh() {
  clearTimeout(timer);
  asking.abort();
  asking = new AbortController();
  const replaced = asking.signal;
  const slow = setTimeout(showLost, SLOW);
  try {
    await update(AbortSignal.any([replaced, AbortSignal.timeout(TIMEOUT)]));
  } catch {
    if (!replaced.aborted) showLost();
  }
  clearTimeout(slow);
  if (replaced.aborted || document.hidden) return;
  const isAtRest = document.querySelector("main.at-rest") !== null && !document.body.classList.contains("lost");
  timer = setTimeout(refresh, isAtRest ? PAUSE_AT_REST : PAUSE);
}

/** @param {AbortSignal} signal */
async function update(signal) {
  const response = await fetch(location.href, { signal, headers: { "If-None-Match": tag } });
  if (response.status === 401) {
    // The page that says so needs no banner.
    if (!document.querySelector("#refusal")) showTrouble("code-runner ui has been started anew. Open the link that it printed, and this page goes on.");
    return;
  }
  if (response.status !== 304) {
    const fresh = parse(await response.text());
    const [shown, main] = [document.querySelector("main"), fresh.querySelector("main")];
    if (!shown || !main) throw new Error("the answer is no page of ours");
    // An outage must not take away a form that someone is filling in.
    if (response.status >= 500 && !shown.querySelector("#refusal")) {
      showTrouble(`${refusalIn(fresh)} ${asOf()}`);
      return;
    }
    morph(shown, main);
    document.title = fresh.title;
    tag = response.headers.get("ETag") ?? "";
  }
  lastHeard = new Date();
  showTrouble("");
}

/**
 * @param {Document} page an error page
 * @returns {string} its words
 */
export function refusalIn(page) {
  const title = page.querySelector("#refusal > h1")?.textContent ?? "The server gave no answer of its own";
  const details = [...page.querySelectorAll("#refusal > p")].map((p) => p.textContent);
  return [`${title}.`, ...details].join(" ");
}

function asOf() {
  return `This is how things stood at ${lastHeard.toLocaleTimeString()}.`;
}

function showLost() {
  tag = ""; // once it is back, the page is compared whole
  showTrouble(`The connection is lost. ${asOf()} Trying again; if code-runner ui has stopped, start it.`);
}

/** @param {string} message empty if all is well */
function showTrouble(message) {
  const [banner, light] = [document.querySelector("#connection"), document.querySelector("#live")];
  if (!banner || !(light instanceof HTMLElement)) return;
  if (banner.textContent !== message) banner.textContent = message;
  document.body.classList.toggle("lost", message !== "");
  light.textContent = message ? "Offline" : "Live";
  light.hidden = false;
}
