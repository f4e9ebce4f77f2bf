// Turns a selection into a link to its bytes, and brings a highlighted range into sight.
// runs/views/viewer/marking.py says how the page gives each character's offset.

const content = document.getElementById("content");
const bar = document.getElementById("selection");
const encoder = new TextEncoder();
const bytesIn = (text) => encoder.encode(text).length;

function* selectedBytes(run, range) {
  const isHex = content.dataset.view === "hex";
  const walker = document.createTreeWalker(run, NodeFilter.SHOW_TEXT);
  let at = 0;
  for (let node; (node = walker.nextNode()); ) {
    const standsFor = Number(node.parentElement.dataset.n);
    const from = node === range.startContainer ? range.startOffset : 0;
    const to = node === range.endContainer ? range.endOffset : node.length;
    if (range.intersectsNode(node) && from < to) {
      const ends = standsFor ? [at, at + standsFor] : [from, to].map((end) => at + bytesIn(node.data.slice(0, end)));
      // A byte of hex is two digits and a space.
      const inRun = isHex ? [Math.floor((ends[0] + 1) / 3), Math.ceil(ends[1] / 3)] : ends;
      yield inRun.map((end) => end + Number(run.dataset.at));
    }
    at += standsFor || bytesIn(node.data);
  }
}

function selectedRange() {
  const selection = getSelection();
  if (selection.isCollapsed) return null;
  const range = selection.getRangeAt(0);
  const runs = [...content.querySelectorAll("[data-at]")].filter((run) => range.intersectsNode(run));
  const ends = runs.flatMap((run) => [...selectedBytes(run, range)].flat());
  return ends.length ? [Math.min(...ends), Math.max(...ends)] : null;
}

const rangeIn = (address) => new URL(address).searchParams.get("range")?.split("-").map(Number);
const addressOf = ([start, end]) => `?view=${content.dataset.view}&range=${start}-${end}`;

function offerLink() {
  const selected = selectedRange();
  const range = selected ?? rangeIn(location.href);
  const [label, link, copy] = bar.children;
  bar.hidden = link.inert = copy.inert = !range;
  if (!range) return;
  label.textContent = `Bytes ${range.map((end) => end.toLocaleString("en")).join("–")}`;
  link.href = addressOf(range);
  link.hidden = !selected;
  copy.textContent = "Copy link";
}

async function copyLink() {
  const [, link, copy] = bar.children;
  try {
    await navigator.clipboard.writeText(link.href);
    copy.textContent = "Copied";
  } catch {
    // A page served over plain HTTP has no clipboard.
    prompt("The link to this range", link.href);
  }
}

// Shift and a click on a line, row or node extends the highlighted range to it.
function extend(event) {
  const link = event.target.closest("a");
  const marked = rangeIn(location.href);
  if (!link || !event.shiftKey || !marked) return;
  event.preventDefault();
  const ends = [...marked, ...rangeIn(link.href)];
  location.assign(addressOf([Math.min(...ends), Math.max(...ends)]));
}

if (content) {
  document.addEventListener("selectionchange", offerLink);
  content.addEventListener("click", extend);
  // Pressing a button would otherwise clear the selection first.
  bar.addEventListener("mousedown", (event) => event.preventDefault());
  bar.querySelector("button").addEventListener("click", copyLink);
  offerLink();
  const first = ["mark", "td.hit", ".hit"].map((selector) => content.querySelector(selector)).find(Boolean);
  const isTall = first?.getBoundingClientRect().height > Math.min(content.clientHeight, innerHeight) / 2;
  first?.scrollIntoView({ block: isTall ? "start" : "center", inline: "nearest" });
  // Where the content scrolls by itself, the page need not.
  if (first && content.getBoundingClientRect().bottom + scrollY <= innerHeight) scrollTo(0, 0);
}
