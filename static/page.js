// What every page shares: keys, menus and a few courtesies for forms. Pages work without it.

const all = (selector) => [...document.querySelectorAll(selector)];

export function isShortcut(event) {
  const typing = event.target.closest?.("input, textarea, select");
  // Some layouts need AltGr, which reports as Ctrl and Alt, for brackets.
  const chord = (event.ctrlKey || event.metaKey || event.altKey) && !event.getModifierState("AltGraph");
  return !typing && !chord;
}

function moveAmongItems(by) {
  const items = all("[data-item]");
  const at = items.indexOf(document.activeElement);
  items[at < 0 ? 0 : at + by]?.focus();
}

document.addEventListener("keydown", (event) => {
  if (event.key === "Escape") {
    const menu = document.querySelector(".menu[open]");
    menu?.removeAttribute("open");
    if (menu) menu.querySelector("summary").focus();
    else document.activeElement.blur();
  }
  if (!isShortcut(event)) return;
  if (event.key === "j" || event.key === "k") moveAmongItems(event.key === "j" ? 1 : -1);
  const target = all("[data-shortcut]:not([inert], [hidden])").find((element) => element.dataset.shortcut === event.key);
  if (!target) return;
  event.preventDefault();
  if (target.matches("input")) target.select();
  else if (target.matches("textarea")) target.focus();
  else target.click();
  if (target.matches("summary")) target.focus();
});

document.addEventListener("click", (event) => {
  for (const menu of all(".menu[open]")) if (!menu.contains(event.target)) menu.open = false;
});

// A double click must not start two runs.
document.addEventListener("submit", (event) => {
  const form = event.target;
  if (form.method !== "post") return;
  if (form.ariaBusy) event.preventDefault();
  form.ariaBusy = "true";
  setTimeout(() => (form.ariaBusy = null), 10_000);
});
addEventListener("pageshow", () => all("form[aria-busy]").forEach((form) => (form.ariaBusy = null)));

// The server refuses these too, but a browser may show its early answer as a broken connection.
for (const input of all("input[data-most-bytes]")) {
  input.addEventListener("change", () => {
    const { mostBytes, mostFiles } = input.dataset;
    const bytes = [...input.files].reduce((sum, file) => sum + file.size, 0);
    const fits = bytes <= mostBytes && input.files.length <= mostFiles;
    input.setCustomValidity(fits ? "" : `Choose at most ${mostFiles} files and ${mostBytes / 1e6} MB at once.`);
    input.reportValidity();
  });
}

document.querySelector(".lines mark")?.scrollIntoView({ block: "center" });
