// Replaces parts of a live page with newer ones, but never under someone's hands.

const waiting = new Map();
const notice = document.getElementById("held-back");

function isInUse(region) {
  const changed = (field) =>
    field.type === "radio" ? field.checked : field.value !== field.defaultValue || "typed" in field.dataset;
  const fields = [...region.querySelectorAll("input:not([type=hidden]), textarea")];
  return fields.includes(document.activeElement) || fields.some(changed);
}

function replace(region, newer) {
  const token = document.querySelector("#sign-out [name=csrfmiddlewaretoken]").value;
  for (const field of newer.querySelectorAll("[name=csrfmiddlewaretoken]")) field.value = token;
  region.replaceWith(newer);
}

function settle(force = false) {
  for (const [id, newer] of waiting) {
    const region = document.getElementById(id);
    const outdated = region && region.dataset.key !== newer.dataset.key;
    if (outdated && !force && isInUse(region)) continue;
    if (outdated) replace(region, newer);
    waiting.delete(id);
  }
  notice.hidden = !waiting.size;
}

export function offerRegion(html) {
  const template = document.createElement("template");
  template.innerHTML = html;
  const newer = template.content.firstElementChild;
  waiting.set(newer.id, newer);
  settle();
}

notice.querySelector("button").addEventListener("click", () => settle(true));
