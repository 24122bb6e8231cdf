// Every page works without this. It adds the choice of theme, the review keys and polling.
"use strict";

const POLL_MILLISECONDS = 5000;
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

// Shortcuts act only on the focused review, so that they never resolve one that is off screen.
function offerReviewKeys() {
  const reviews = all("[data-review]");
  reviews[0]?.focus({ preventScroll: true });
  document.addEventListener("keydown", (event) => {
    const isTyping = event.target.matches("input:not([type=checkbox]), select, textarea");
    if (isTyping || event.repeat || event.ctrlKey || event.metaKey || event.altKey) return;
    const current = event.target.closest("[data-review]");
    const step = { n: 1, p: -1 }[event.key];
    const own = current && all("[data-key]", current).find((it) => it.dataset.key === event.key);
    const undo = event.key === "u" && document.querySelector("[data-undo]");
    if (step) reviews[current ? reviews.indexOf(current) + step : 0]?.focus();
    else (undo || own)?.click();
  });
}

function pollWhileVisible() {
  const status = document.getElementById("polling");
  let timer;

  function schedule(delay) {
    clearTimeout(timer);
    if (document.visibilityState === "visible") timer = setTimeout(refresh, delay);
  }

  async function refresh() {
    try {
      const response = await fetch(location.href);
      if (response.redirected) return location.reload(); // The sign-in has ended.
      const fresh = new DOMParser().parseFromString(await response.text(), "text/html");
      for (const part of all("[data-live]")) {
        const replacement = fresh.getElementById(part.id);
        if (!replacement) throw new Error(`The page has no ${part.id}.`);
        const isInUse = part.contains(document.activeElement) || !getSelection().isCollapsed;
        if (!isInUse) part.replaceWith(replacement);
      }
      tell(fresh.getElementById("polling").textContent);
    } catch {
      tell("The server does not answer, so this may be out of date.");
    }
    schedule(POLL_MILLISECONDS);
  }

  function tell(text) {
    if (status.textContent !== text) status.textContent = text;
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
