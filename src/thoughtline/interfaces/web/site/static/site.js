// Every page works without this. It adds the choice of theme, the review keys and polling.
"use strict";

const POLL_MILLISECONDS = 5000;
const SLOW_MILLISECONDS = 3000;
const GIVE_UP_MILLISECONDS = 30000;
const NO_ANSWER = "The server does not answer, so this may be out of date.";
const PAUSED = "Refreshing is paused while text is selected.";
const LAST_PLACE = 99; // The server reads a mark past the page's end as its last pair.
const root = document.documentElement;
const all = (selector, within = document) => [...within.querySelectorAll(selector)];

function offerThemes() {
  document.querySelector("[data-theme-switch]")?.addEventListener("click", () => {
    const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
    const next = (root.dataset.theme || system) === "dark" ? "light" : "dark";
    root.dataset.theme = localStorage.theme = next;
  });
}

function keepUrlsShort() {
  for (const form of all("form[method=get]")) {
    form.addEventListener("formdata", ({ formData }) => {
      for (const [name, value] of [...formData]) if (!value) formData.delete(name);
    });
  }
}

// True if at least half of the element is on screen, or it fills half of the screen.
function isInView(element) {
  const { top, bottom, height } = element.getBoundingClientRect();
  return Math.min(bottom, innerHeight) - Math.max(top, 0) >= Math.min(height, innerHeight) / 2;
}

// The focused review is the marked one. No key acts on what the user cannot see: it is scrolled
// into view instead.
function offerReviewKeys() {
  const reviews = all("[data-review]");
  const isReadable = (review) => isInView(review.querySelector(".sides"));
  const placed = document.querySelector("[data-review][autofocus]");
  const first = placed ?? reviews[0];
  let isLeaving = false;

  function mark(review) {
    review.focus({ preventScroll: true });
    review.scrollIntoView({ block: review.offsetHeight > innerHeight ? "start" : "nearest" });
  }

  function move(current, step) {
    const next = current
      ? reviews[reviews.indexOf(current) + step]
      : (reviews.find(isReadable) ?? reviews[0]);
    const page = document.querySelector(`.pager [rel=${step > 0 ? "next" : "prev"}]`);
    if (next) mark(next);
    else if (current && page) location = `${page.href}&mark=${step > 0 ? 1 : LAST_PLACE}`;
  }

  function press(current, key) {
    const own = current && all("[data-key]", current).find((it) => it.dataset.key === key);
    if (own) return isReadable(current) ? own.click() : mark(current);
    // The last change is meant only until the user has moved on to another pair.
    const undo = key === "u" && (!current || current === first) && all("[data-undo]")[0];
    if (undo) isInView(undo) ? undo.click() : undo.scrollIntoView({ block: "center" });
  }

  if (placed) mark(placed);
  else if (!location.hash) first?.focus({ preventScroll: true });
  document.addEventListener("submit", () => (isLeaving = true));
  addEventListener("pageshow", () => (isLeaving = false));
  document.addEventListener("keydown", (event) => {
    const isTyping = event.target.matches("input:not([type=checkbox]), select, textarea");
    const isChord = event.ctrlKey || event.metaKey || event.altKey;
    if (isTyping || isChord || event.repeat || isLeaving) return;
    const current = event.target.closest("[data-review]");
    const step = { n: 1, p: -1 }[event.key];
    step ? move(current, step) : press(current, event.key);
  });
}

function pollWhileVisible() {
  const status = document.getElementById("polling");
  const refreshing = status.textContent;
  let timer;

  function schedule(delay) {
    clearTimeout(timer);
    if (document.visibilityState === "visible") timer = setTimeout(refresh, delay);
  }

  async function refresh() {
    const request = new AbortController();
    const deadlines = [
      setTimeout(() => tell(NO_ANSWER), SLOW_MILLISECONDS),
      setTimeout(() => request.abort(), GIVE_UP_MILLISECONDS),
    ];
    try {
      const response = await fetch(location.href, { signal: request.signal });
      if (response.redirected) return location.reload(); // The sign-in has ended.
      const fresh = new DOMParser().parseFromString(await response.text(), "text/html");
      const parts = all("[data-live]").map((part) => [part, fresh.getElementById(part.id)]);
      if (parts.some(([, replacement]) => !replacement)) throw new Error("This is an error page.");
      const isPaused = hasSelection();
      if (!isPaused) for (const [part, replacement] of parts) replace(part, replacement);
      tell(isPaused ? PAUSED : refreshing);
    } catch {
      tell(NO_ANSWER);
    } finally {
      deadlines.forEach(clearTimeout);
    }
    schedule(POLL_MILLISECONDS);
  }

  function hasSelection() {
    const selection = getSelection();
    const isSelected = (part) => selection.containsNode(part, true);
    return !selection.isCollapsed && all("[data-live]").some(isSelected);
  }

  function replace(part, replacement) {
    const focused = part.contains(document.activeElement) && document.activeElement.outerHTML;
    part.replaceWith(replacement);
    const same = all("a, button", replacement).find((it) => it.outerHTML === focused);
    same?.focus({ preventScroll: true });
  }

  function tell(text) {
    if (status.textContent !== text) status.textContent = text;
    status.classList.toggle("stale", text !== refreshing);
  }

  document.addEventListener("visibilitychange", () => schedule(0));
  schedule(POLL_MILLISECONDS);
}

document.addEventListener("DOMContentLoaded", () => {
  offerThemes();
  keepUrlsShort();
  offerReviewKeys();
  if (document.querySelector("[data-live]")) pollWhileVisible();
});

if (localStorage.theme) root.dataset.theme = localStorage.theme;
