"use strict";
const [form, text, show, engine, operator, shown, none, matrix] =
  ["filter", "text", "show", "engine", "operator", "shown", "none", "matrix"]
    .map((id) => document.getElementById(id));
const all = (root, selector) => [...root.querySelectorAll(selector)];
const contents = (root, selector) => all(root, selector).map((element) => element.textContent);

const cases = all(document, "#cases > details").map((element) => ({
  element,
  text: contents(element, ".name, :scope > p > code, h3 small, pre").join("\n").toLowerCase(),
  operators: contents(element, ":scope > p > code"),
  tags: all(element, "[data-tags]").map((badge) => badge.dataset.tags.split(" ")),
}));

function filter() {
  const words = text.value.toLowerCase().split(/\s+/);
  const used = new Set();
  let count = 0;
  for (const item of cases) {
    const results = engine.value ? [item.tags[engine.value]] : item.tags;
    const fits = words.every((word) => item.text.includes(word))
      && (!show.value || results.some((tags) => tags.includes(show.value)));
    if (fits) item.operators.forEach((name) => used.add(name));
    const visible = fits && (!operator.value || item.operators.includes(operator.value));
    if (item.element.hidden === visible) item.element.hidden = !visible;
    count += visible;
  }
  for (const row of matrix.tBodies[0].rows) {
    row.hidden = !used.has(row.dataset.operator);
    row.classList.toggle("chosen", row.dataset.operator === operator.value);
  }
  shown.textContent = `${count} of ${cases.length}`;
  none.hidden = count > 0;
}

form.addEventListener("input", filter);
form.addEventListener("change", filter);
form.addEventListener("submit", (event) => event.preventDefault());
form.addEventListener("reset", (event) => {
  event.preventDefault();
  for (const control of [text, show, engine, operator]) control.value = "";
  filter();
});
matrix.tBodies[0].addEventListener("click", ({ target }) => {
  if (!target.matches("button")) return;
  const name = target.closest("tr").dataset.operator;
  const column = target.parentElement.cellIndex;
  const index = column ? String(column - 1) : "";
  const again = operator.value === name && engine.value === index;
  operator.value = again ? "" : name;
  engine.value = again ? "" : index;
  filter();
});
filter();
