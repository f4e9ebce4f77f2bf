// The strip above the timeline: one stop for Tab, arrows within it, and kept up with its run.

import { isShortcut } from "./page.js";

// A live run's strip is drawn again no more often than this.
const REST_MS = 2000;

const strip = () => document.getElementById("strip");
const cells = () => [...strip().querySelectorAll(".stretches a")];
const lastOf = (cell) => Number(cell.dataset.last);

let shown = [0, 0];
let head = 0;
let busy = false;

function makeStop(cell) {
  for (const other of cells()) other.tabIndex = other === cell ? 0 : -1;
}

export function markShown(first, last) {
  shown = [first, last];
  let after = 0;
  for (const cell of cells()) {
    cell.classList.toggle("shown", after < last && first <= lastOf(cell));
    after = lastOf(cell);
  }
  if (!cells().includes(document.activeElement)) makeStop(strip().querySelector(".shown") ?? cells()[0]);
}

function offerTools(names) {
  const select = document.getElementById("filter-tool");
  const known = new Set([...select.options].map((option) => option.value));
  for (const name of names) if (!known.has(name)) select.add(new Option(name));
}

async function redraw() {
  const response = await fetch(strip().dataset.source, { redirect: "error" });
  if (!response.ok) throw new Error(response.statusText);
  const template = document.createElement("template");
  template.innerHTML = await response.text();
  const focused = [...strip().querySelectorAll("a")].indexOf(document.activeElement);
  strip().replaceWith(template.content.firstElementChild);
  strip().querySelectorAll("a")[focused]?.focus();
  markShown(...shown);
  offerTools(strip().dataset.tools.split(" "));
}

// The server reads a long run a stretch at a time, so this asks until it has reached `latest`.
export async function keepUpWith(latest) {
  head = latest;
  if (busy) return;
  busy = true;
  try {
    while (Number(strip().dataset.through) < head) {
      await redraw();
      if (!strip().querySelector(".unread")) await new Promise((wake) => setTimeout(wake, REST_MS));
    }
  } catch {
    // The strip says how far it got, and the next news tries again.
  }
  busy = false;
}

function describe({ target }) {
  if (target.matches?.(".stretches a")) document.getElementById("strip-says").textContent = target.title;
}

document.addEventListener("focusin", describe);
document.addEventListener("mouseover", describe);
document.addEventListener("keydown", (event) => {
  if (!isShortcut(event)) return;
  const all = cells();
  if (event.key === "s") return all.find((cell) => cell.tabIndex === 0).focus();
  const at = all.indexOf(event.target);
  const ahead = { ArrowRight: all.slice(at + 1), ArrowLeft: all.slice(0, at).reverse(), Home: all, End: all.slice(-1) };
  if (at < 0 || !ahead[event.key]) return;
  event.preventDefault();
  const next = ahead[event.key].find((cell) => !event.shiftKey || cell.children.length);
  if (!next) return;
  makeStop(next);
  next.focus();
});
