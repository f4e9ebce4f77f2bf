// The run page: choosing events, and keeping up with a live run.

import { isShortcut } from "./page.js";
import { keepConnected } from "./socket.js";
import { offerRegion } from "./regions.js";
import { keepUpWith, markShown } from "./strip.js";

const byId = (id) => document.getElementById(id);
const timeline = byId("timeline");
const rows = byId("rows");
const runUrl = timeline.dataset.run;
const PAGE_EVENTS = Number(rows.dataset.pageEvents);
const MAX_ROWS = 4 * PAGE_EVENTS;
// A filter or the phases: the server pages these, and no rows are added to them.
const narrowed = "narrowed" in timeline.dataset;

// A call's row has the number of its first event, and lists them all.
const seqOf = (row) => Number(row.dataset.seq);
const latestOf = (row) => Number(row.dataset.events.split(" ").at(-1));
const chosenLink = () => rows.querySelector("[aria-current]");
const atBottom = () => rows.scrollHeight - rows.scrollTop - rows.clientHeight < 12;
const number = (value) => value.toLocaleString("en");

// The events that the rows cover, the run's latest, and the latest when the reader last kept up.
let first = Number(timeline.dataset.first);
let last = Number(timeline.dataset.last);
let head = Number(timeline.dataset.head);
let seen = head;
let live = "live" in timeline.dataset;
// Whether the rows reach the run's latest event, so that new ones can be added.
let attached = !narrowed && last === head;
let following = false;
let scrolledTo = 0;

function showPosition() {
  if (following) seen = head;
  byId("follow").hidden = following || (head === seen && (narrowed || !live || (attached && atBottom())));
  byId("unseen").textContent = head > seen ? `${number(head - seen)} new` : "Follow the latest";
  markShown(first, last);
  if (narrowed) return;
  byId("shown").textContent = `${number(first)}–${number(last)} of ${number(head)}`;
  byId("page-earlier").search = `?from=${Math.max(first - PAGE_EVENTS, 1)}`;
  byId("page-later").search = `?from=${last + 1}`;
  byId("page-first").inert = byId("page-earlier").inert = first === 1;
  byId("page-later").inert = byId("page-last").inert = last >= head;
}

function scrollRows(top) {
  rows.scrollTop = top;
  scrolledTo = rows.scrollTop;
}

function follow() {
  following = true;
  while (rows.children.length > MAX_ROWS / 2) {
    rows.firstElementChild.remove();
    first = seqOf(rows.firstElementChild);
  }
  scrollRows(rows.scrollHeight);
  showPosition();
}

function renew(row, newer) {
  const [link, newLink] = [row, newer].map((each) => each.querySelector("a"));
  const focused = link === document.activeElement;
  if (link === chosenLink()) newLink.setAttribute("aria-current", "true");
  row.replaceWith(newer);
  if (focused) newLink.focus({ preventScroll: true });
}

// A row above the reader may grow a line; the one at the top of the view stays where it is.
function holdingStill(change) {
  const top = [...rows.children].find((row) => row.offsetTop >= rows.scrollTop && row.offsetHeight);
  const before = top?.offsetTop;
  change();
  const same = top && rows.querySelector(`[data-seq="${seqOf(top)}"]`);
  if (same && same.offsetTop !== before) scrollRows(rows.scrollTop + same.offsetTop - before);
}

function addRows(news) {
  const fresh = document.createElement("template");
  fresh.innerHTML = news.rows;
  const arrived = [...fresh.content.children];
  const joins = news.first === last + 1;
  // Rows never move or vanish under someone who is reading; the pager leads to the rest.
  attached &&= following || (joins && rows.children.length + arrived.length <= MAX_ROWS);
  if (attached && !joins) {
    rows.replaceChildren();
    first = news.first;
  }
  holdingStill(() => {
    for (const row of arrived) {
      const known = rows.querySelector(`[data-seq="${seqOf(row)}"]`);
      if (known) renew(known, row);
      else if (attached && latestOf(row) >= news.first) rows.append(row);
    }
  });
  if (attached) last = news.head;
  htmx.process(rows);
}

// The rule of `is_left_behind`, for the rows that were here before a rollback.
function markAbandoned({ abandoned, dropped }) {
  for (const row of rows.querySelectorAll(".row:not(.lasting)")) {
    const seq = latestOf(row);
    const inRange = abandoned.some(([from, to]) => from <= seq && seq <= to);
    row.classList.toggle("abandoned", row.classList.contains("decision") ? dropped.includes(seq) : inRange);
  }
}

function hear(news) {
  // The scroll event comes a frame after the scroll, and must not lose a race with this.
  noteScroll();
  head = news.head;
  live = !news.ended;
  news.regions.forEach(offerRegion);
  if (news.abandoned) markAbandoned(news);
  if (news.rows) addRows(news);
  if (following) follow();
  showPosition();
  keepUpWith(head);
}

function choose(link) {
  chosenLink()?.removeAttribute("aria-current");
  link.setAttribute("aria-current", "true");
  for (const pager of timeline.querySelectorAll(".steps a")) pager.pathname = link.pathname;
  following = false;
  showPosition();
}

function goTo(link) {
  link.focus({ preventScroll: true });
  link.scrollIntoView({ block: "nearest" });
  scrolledTo = rows.scrollTop;
  // A phase, or more of one, is another page, and waits for Enter.
  if (link.parentElement.matches(".row")) link.click();
}

const visibleLinks = () => [...rows.querySelectorAll("a")].filter((link) => link.offsetParent);

function move(by) {
  const links = visibleLinks();
  const at = links.indexOf(links.includes(document.activeElement) ? document.activeElement : chosenLink());
  const next = at >= 0 ? links[at + by] : links.at(following || by < 0 ? -1 : 0);
  if (next) return goTo(next);
  const pager = byId(by > 0 ? "page-later" : "page-earlier");
  const seq = links[at]?.parentElement.dataset.seq;
  if (!pager.inert) location.assign(pager.href + (seq ? `#${by > 0 ? "after" : "before"}-${seq}` : ""));
}

// `j` or `k` has turned the page, and goes on to the neighbour of the row that it left.
function arriveByKey() {
  const [, side, seq] = location.hash.match(/^#(after|before)-(\d+)$/) ?? [];
  const links = side ? visibleLinks() : [];
  const beyond = (link) => seqOf(link.parentElement) - seq;
  const link = side === "after" ? links.find((each) => beyond(each) > 0) : links.findLast((each) => beyond(each) < 0);
  if (!link) return;
  htmx.process(rows);
  goTo(link);
}

function noteScroll() {
  if (rows.scrollTop === scrolledTo) return;
  scrolledTo = rows.scrollTop;
  following = attached && atBottom();
  showPosition();
}

rows.addEventListener("htmx:confirm", (event) => choose(event.target));
rows.addEventListener("scroll", noteScroll);
byId("follow").addEventListener("click", () => (attached ? follow() : location.assign(`${runUrl}?from=999999999`)));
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
if (attached && (asked === null ? !chosenLink() && (live || first > 1) : Number(asked) > head)) {
  follow();
} else if (chosenLink()) {
  scrollRows(chosenLink().parentElement.offsetTop - rows.clientHeight / 2);
} else if (narrowed) {
  const phase = rows.querySelector(`.phase.open, .phase:has([href$="open=${Number(asked)}"])`);
  if (phase) scrollRows(phase.offsetTop - rows.clientHeight / 4);
  phase?.querySelector("a").focus({ preventScroll: true });
}
showPosition();
arriveByKey();
keepUpWith(head);

if (live) {
  keepConnected({
    path: () => `${runUrl}live/${attached ? `?after=${last}` : ""}`,
    onNews: hear,
    onState: (state) => {
      byId("connection").textContent = state;
      byId("connection").classList.toggle("on", state === "Live");
    },
  });
}
