// @ts-check
// What a page does besides showing itself: forms, filters, keys and the theme. Each has a plain fallback.
import { parse, refresh, refusalIn } from "./live.js";

/**
 * Sends an action without leaving the page, so that a refusal loses nothing that was typed.
 * @param {HTMLFormElement} form
 * @param {HTMLElement | null} button
 */
async function act(form, button) {
  if (form.ariaBusy || (form.dataset.confirm && !confirm(form.dataset.confirm))) return;
  const body = new URLSearchParams([...new FormData(form, button)].map(([name, value]) => [name, String(value)]));
  form.querySelector(".refused")?.remove();
  form.ariaBusy = "true";
  const neighbours = rowsAround(form); // now, since the page may refresh itself before the answer comes
  try {
    const response = await fetch(form.action, { method: "POST", body });
    if (!response.redirected) showRefusal(form, refusalIn(parse(await response.text())));
    else if (new URL(response.url).pathname === location.pathname) await refreshPast(form, neighbours);
    else return location.assign(response.url);
  } catch {
    showRefusal(form, "The server did not answer. Once the page is live again, see whether this was done before you repeat it.");
  }
  form.ariaBusy = null;
}

/**
 * Shows what an action did. If that moves its row away, the focus goes to the next, so that the keys go on from there.
 * @param {HTMLFormElement} form
 * @param {HTMLElement[]} neighbours
 */
async function refreshPast(form, neighbours) {
  await refresh();
  const hasLostFocus = !form.isConnected && document.activeElement === document.body;
  if (hasLostFocus) neighbours.find((title) => title.isConnected)?.focus();
}

/**
 * @param {HTMLFormElement} form
 * @returns {HTMLElement[]} the titles of the rows after the form's, and then of those before, nearest first
 */
function rowsAround(form) {
  const titles = rowTitles();
  const at = titles.findIndex((title) => title.closest(".row")?.contains(form));
  return at < 0 ? [] : [...titles.slice(at + 1), ...titles.slice(0, at).reverse()];
}

function rowTitles() {
  return /** @type {HTMLElement[]} */ ([...document.querySelectorAll("a.row-title")]);
}

/**
 * @param {HTMLFormElement} form
 * @param {string} words
 */
function showRefusal(form, words) {
  const note = document.createElement("p");
  note.className = "refused alert bad";
  note.role = "alert";
  note.textContent = words;
  form.append(note);
}

/** @param {HTMLFormElement} form */
function applyFilters(form) {
  const chosen = [...new FormData(form)].filter(([, value]) => value !== "").map(([name, value]) => [name, String(value)]);
  history.replaceState(null, "", chosen.length ? `/?${new URLSearchParams(chosen)}` : "/");
  refresh();
}

/** @param {number} step 1 for the next row, and -1 for the one before */
function focusRow(step) {
  const rows = rowTitles();
  const at = rows.findIndex((row) => row.closest(".row")?.contains(document.activeElement));
  rows[Math.max(at + step, 0)]?.focus();
}

/** Scrolls a graph that is too wide to the task that matters most. */
function centreGraph() {
  const box = document.querySelector(".graph")?.parentElement;
  const task = box?.querySelector(".bad, .busy") ?? box?.querySelector("a");
  if (!box || !task) return;
  const [outer, inner] = [box.getBoundingClientRect(), task.getBoundingClientRect()];
  box.scrollLeft = inner.x + inner.width / 2 - (outer.x + outer.width / 2);
}

function switchTheme() {
  const root = document.documentElement;
  const systems = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  const other = (root.dataset.theme || systems) === "dark" ? "light" : "dark";
  root.dataset.theme = other === systems ? "" : other; // back at the system's, it follows that again
  localStorage.setItem("theme", root.dataset.theme);
}

/** @param {Element} button */
async function copyCommand(button) {
  const command = button.previousElementSibling;
  if (!command) return;
  getSelection()?.selectAllChildren(command); // over plain HTTP to another host there is no clipboard
  await navigator.clipboard?.writeText(command.textContent ?? "");
}

document.addEventListener("submit", (event) => {
  if (!(event.target instanceof HTMLFormElement)) return;
  event.preventDefault();
  if (event.target.method === "post") act(event.target, event.submitter);
  else applyFilters(event.target);
});

document.addEventListener("input", (event) => {
  const filters = event.target instanceof Element && event.target.closest("#filters");
  if (filters instanceof HTMLFormElement) applyFilters(filters);
});

document.addEventListener("click", (event) => {
  if (!(event.target instanceof Element)) return;
  if (event.target.matches("#theme")) switchTheme();
  if (event.target.matches(".copy")) copyCommand(event.target);
});

/** @type {Record<string, () => void>} */
const shortcuts = {
  "/": () => document.getElementById("search")?.focus(),
  j: () => focusRow(1),
  k: () => focusRow(-1),
};

document.addEventListener("keydown", (event) => {
  const field = event.target instanceof HTMLElement && event.target.matches("input, textarea, select") ? event.target : null;
  if (field && event.key === "Escape") {
    event.preventDefault(); // it would also empty the search box
    field.blur();
  }
  if (field || event.ctrlKey || event.metaKey || event.altKey || !Object.hasOwn(shortcuts, event.key)) return;
  event.preventDefault();
  shortcuts[event.key]();
});

document.addEventListener("visibilitychange", () => document.hidden || refresh());

// The Back button may bring back a page whose form was sent.
addEventListener("pageshow", () => document.querySelectorAll("form").forEach((form) => (form.ariaBusy = null)));

document.getElementById("theme")?.removeAttribute("hidden");
centreGraph();
if (!document.querySelector("#refusal[data-of=action]")) refresh();
