// The run page: choosing events, and keeping up with a live run.

import { isShortcut } from "./page.js";
import { keepConnected } from "./socket.js";
import { offerRegion } from "./regions.js";

const byId = (id) => document.getElementById(id);
const timeline = byId("timeline");
const rows = byId("rows");
const runUrl = timeline.dataset.run;
const PAGE_ROWS = Number(rows.dataset.pageRows);
const MAX_ROWS = 4 * PAGE_ROWS;

const seqOf = (row) => Number(row.dataset.seq);
const firstSeq = () => seqOf(rows.firstElementChild);
const lastSeq = () => seqOf(rows.lastElementChild);
const chosenLink = () => rows.querySelector("[aria-current]");
const atBottom = () => rows.scrollHeight - rows.scrollTop - rows.clientHeight < 12;

let head = Number(timeline.dataset.head);
let live = "live" in timeline.dataset;
// Whether the rows reach the run's latest event, so that new ones can be added.
let attached = lastSeq() === head;
let following = false;
let scrolledTo = 0;

function showPosition() {
  const number = (value) => value.toLocaleString("en");
  byId("shown").textContent = `Events ${number(firstSeq())}–${number(lastSeq())} of ${number(head)}`;
  byId("page-earlier").search = `?from=${Math.max(firstSeq() - PAGE_ROWS, 1)}`;
  byId("page-later").search = `?from=${lastSeq() + 1}`;
  byId("page-first").inert = byId("page-earlier").inert = firstSeq() === 1;
  byId("page-later").inert = byId("page-last").inert = lastSeq() >= head;
  byId("follow").hidden = !live || following;
}

function scrollRows(top) {
  rows.scrollTop = top;
  scrolledTo = rows.scrollTop;
}

function follow() {
  following = true;
  while (rows.children.length > MAX_ROWS / 2) rows.firstElementChild.remove();
  scrollRows(rows.scrollHeight);
  showPosition();
}

function addRows(first, html) {
  const fresh = document.createElement("template");
  fresh.innerHTML = html;
  const joins = first === lastSeq() + 1;
  // Rows never move or vanish under someone who is reading; the pager leads to the rest.
  attached &&= following || (joins && rows.children.length + fresh.content.children.length <= MAX_ROWS);
  if (!attached) return;
  if (!joins) rows.replaceChildren();
  rows.append(...fresh.content.children);
  htmx.process(rows);
  if (following) follow();
}

// The rule of `is_left_behind`, for the rows that were here before a rollback.
function markAbandoned({ abandoned, dropped }) {
  for (const row of rows.children) {
    const seq = seqOf(row);
    const inRange = abandoned.some(([first, last]) => first <= seq && seq <= last);
    row.classList.toggle("abandoned", row.classList.contains("decision") ? dropped.includes(seq) : inRange);
  }
}

function hear(news) {
  head = news.head;
  live = !news.ended;
  news.regions.forEach(offerRegion);
  if (news.abandoned) markAbandoned(news);
  if (news.rows) addRows(news.first, news.rows);
  else if (following) follow();
  showPosition();
}

function choose(link) {
  chosenLink()?.removeAttribute("aria-current");
  link.setAttribute("aria-current", "true");
  for (const pager of timeline.querySelectorAll(".steps a")) pager.pathname = link.pathname;
  following = false;
  showPosition();
}

function move(by) {
  const chosen = chosenLink()?.parentElement;
  const fromEnd = following || by < 0;
  let seq = chosen ? seqOf(chosen) + by : fromEnd ? lastSeq() : firstSeq();
  while (rows.querySelector(`.folded[data-seq="${seq}"]`)) seq += !chosen && fromEnd ? -1 : by;
  if (seq < 1 || seq > head) return;
  const link = rows.querySelector(`[data-seq="${seq}"] a`);
  if (!link) return location.assign(`${runUrl}events/${seq}/`);
  link.focus({ preventScroll: true });
  link.scrollIntoView({ block: "nearest" });
  scrolledTo = rows.scrollTop;
  link.click();
}

rows.addEventListener("htmx:confirm", (event) => choose(event.target));
rows.addEventListener("scroll", () => {
  if (rows.scrollTop === scrolledTo) return;
  scrolledTo = rows.scrollTop;
  following = attached && atBottom();
  showPosition();
});
byId("follow").addEventListener("click", () => (attached ? follow() : location.assign(byId("page-last").href)));
document.addEventListener("keydown", (event) => {
  if (isShortcut(event) && (event.key === "j" || event.key === "k")) move(event.key === "j" ? 1 : -1);
});

// An error, or the sign-in form, needs the whole window.
document.addEventListener("htmx:beforeSwap", ({ detail }) => {
  const asked = new URL(detail.pathInfo.finalRequestPath, location.href);
  if (detail.xhr.status === 200 && new URL(detail.xhr.responseURL).pathname === asked.pathname) return;
  detail.shouldSwap = false;
  location.assign(asked);
});
document.addEventListener("htmx:sendError", () => (byId("connection").textContent = "The server does not answer"));
document.addEventListener("htmx:afterSwap", () => {
  const stacked = byId("inspector").offsetTop > timeline.offsetTop;
  if (stacked) byId("inspector").scrollIntoView();
});

const asked = new URLSearchParams(location.search).get("from");
if (attached && (asked === null ? !chosenLink() && (live || firstSeq() > 1) : Number(asked) > head)) {
  follow();
} else if (chosenLink()) {
  scrollRows(chosenLink().parentElement.offsetTop - rows.clientHeight / 2);
}
showPosition();

if (live) {
  keepConnected({
    path: () => `${runUrl}live/${attached ? `?after=${lastSeq()}` : ""}`,
    onNews: hear,
    onState: (state) => {
      byId("connection").textContent = state;
      byId("connection").classList.toggle("on", state === "Live");
    },
  });
}
