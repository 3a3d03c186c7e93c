"use strict";
// Only one page of rows is laid out, and only its details are built, so size costs little.
const PAGE = 50;
const byId = (id) => document.getElementById(id);
const table = byId("files");
const rows = [...table.tBodies[0].rows].map((row) => ({ row, text: row.textContent.toLowerCase() }));
const collator = new Intl.Collator(undefined, { numeric: true });
let page = 0;

// With scripts on, a <noscript> holds its already escaped markup as text. With them off, it is shown.
function details(entry) {
  const source = byId("source-" + entry.row.dataset.number);
  if (source && !entry.details) {
    const template = document.createElement("template");
    template.innerHTML = source.textContent;
    entry.details = template.content.firstElementChild;
  }
  return entry.details;
}

function fill(parent, children) {
  const fragment = document.createDocumentFragment();
  for (const child of children) fragment.append(child);
  parent.replaceChildren(fragment);
}

function show(everything = false) {
  const words = byId("search").value.toLowerCase();
  const kind = byId("kind").value;
  const matching = rows.filter(({ row, text }) =>
    text.includes(words) && (!kind || kind.split(" ").includes(row.dataset.verdict)));
  const first = everything ? 0 : page * PAGE;
  const shown = everything ? matching : matching.slice(first, first + PAGE);
  const cards = shown.map(details).filter(Boolean);
  fill(table.tBodies[0], shown.map(({ row }) => row));
  fill(byId("details"), cards);
  if (!everything) for (const audio of document.querySelectorAll("audio")) audio.preload = "metadata";
  byId("no-details").hidden = cards.length > 0;
  const count = (number) => number.toLocaleString("en");
  byId("status").textContent =
    (shown.length ? `Showing ${count(first + 1)} to ${count(first + shown.length)} of ${count(matching.length)}` : "No match") +
    (matching.length < rows.length ? `, filtered from ${count(rows.length)}.` : ".");
  byId("previous").disabled = page === 0;
  byId("next").disabled = first + PAGE >= matching.length;
}

function turnTo(number) {
  page = number;
  show();
}

function sortBy(heading) {
  const direction = heading.ariaSort === "ascending" ? -1 : 1;
  for (const other of heading.parentElement.cells) other.removeAttribute("aria-sort");
  heading.ariaSort = direction > 0 ? "ascending" : "descending";
  const numeric = "numeric" in heading.dataset;
  for (const entry of rows) {
    const cell = entry.row.cells[heading.cellIndex];
    entry.key = (cell.dataset.key ?? cell.textContent).trim();
  }
  rows.sort((a, b) =>
    !a.key - !b.key || direction * (numeric ? a.key - b.key : collator.compare(a.key, b.key)));
  turnTo(0);
}

for (const heading of table.tHead.rows[0].cells) heading.addEventListener("click", () => sortBy(heading));
for (const id of ["search", "kind"]) byId(id).addEventListener("input", () => turnTo(0));
byId("previous").addEventListener("click", () => turnTo(page - 1));
byId("next").addEventListener("click", () => turnTo(page + 1));
addEventListener("beforeprint", () => show(true));
addEventListener("afterprint", () => show());
show();
table.hidden = byId("controls").hidden = false;
