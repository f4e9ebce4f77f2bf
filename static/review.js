// Opens the comment form in place, for a passage or for selected words. Without it, each passage's link does.

const composer = document.querySelector("#composer");
const onSelection = document.querySelector("#comment-on-selection");
// The labels on marks are on the page but not in the report's own text.
const wordsOf = (range) => {
  const copy = range.cloneContents();
  copy.querySelectorAll(".unsourced small, .fallen small, .outside, svg").forEach((label) => label.remove());
  return copy.textContent.replace(/\s+/g, " ").trim();
};
const passageOf = (node) => (node instanceof Element ? node : node.parentElement).closest(".passage");

function compose(passage, selected = "", earlier = 0) {
  const { elements } = composer;
  [elements.on.value, elements.selected.value, elements.earlier.value] = [passage.dataset.range, selected, earlier];
  composer.querySelector("blockquote").textContent = selected;
  passage.after(composer);
  composer.hidden = false;
  elements.text.focus();
}

// What is selected within the passage where the selection starts.
function selection() {
  const selected = getSelection();
  const passage = !selected.isCollapsed && passageOf(selected.getRangeAt(0).startContainer);
  if (!passage) return null;
  const range = selected.getRangeAt(0).cloneRange();
  if (!passage.contains(range.endContainer)) range.setEndAfter(passage.firstElementChild);
  const before = new Range();
  before.setStart(passage, 0);
  before.setEnd(range.startContainer, range.startOffset);
  const words = wordsOf(range);
  return words ? [passage, words, wordsOf(before).split(words).length - 1] : null;
}

if (composer) {
  document.addEventListener("click", (event) => {
    const link = event.target.closest(".add-comment, [data-cancel]");
    if (!link) return;
    event.preventDefault();
    if (link.matches(".add-comment")) return compose(passageOf(link));
    composer.hidden = true;
    document.querySelector(`[data-range="${composer.elements.on.value}"] .add-comment`)?.focus();
  });
  document.addEventListener("selectionchange", () => (onSelection.hidden = !selection()));
  // Pressing it must not clear the selection.
  onSelection.addEventListener("pointerdown", (event) => event.preventDefault());
  onSelection.addEventListener("click", () => {
    const found = selection();
    if (found) compose(...found);
    onSelection.hidden = true;
  });
}
