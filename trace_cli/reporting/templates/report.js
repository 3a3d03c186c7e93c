"use strict";
// Only one page of rows is laid out, and only its cards are built, so size costs little.
const PAGE = 50;
const SHORTEST_HASH = 7; // anything shorter turns up in other hashes by chance
const byId = (id) => document.getElementById(id);
const all = (selector) => [...document.querySelectorAll(selector)];
const count = (number) => number.toLocaleString("en");
const folded = (text) => text.normalize("NFKD").replace(/[\u0300-\u036f]/g, "").toLowerCase();
const collator = new Intl.Collator(undefined, { numeric: true });
const table = byId("files");
const headings = [...table.tHead.rows[0].cells];
const entries = [...table.tBodies[0].rows].map((row) => ({
  row,
  number: row.cells[0].textContent,
  text: folded(row.textContent),
  kinds: row.dataset.kinds.split(" "),
}));

// All that is shown follows from this. Each step of the history keeps its own, for Back and Reload.
let view = { search: "", kind: "", column: 2, direction: 1, page: 0 };

function matching() {
  const words = folded(view.search).split(/\s+/);
  const numeric = "numeric" in headings[view.column].dataset;
  const has = ({ row, text }, word) =>
    text.includes(word) || (word.length >= SHORTEST_HASH && row.dataset.hash.includes(word));
  const found = entries.filter((entry) =>
    words.every((word) => has(entry, word)) && (!view.kind || entry.kinds.includes(view.kind)));
  for (const entry of found) {
    const cell = entry.row.cells[view.column];
    entry.key = (cell.dataset.key ?? cell.textContent).trim();
  }
  return found.sort((a, b) =>
    !a.key - !b.key || view.direction * (numeric ? a.key - b.key : collator.compare(a.key, b.key)));
}

// With scripts on, a <noscript> holds its already escaped markup as text. With them off, it is shown.
function card(entry) {
  const source = byId("source-" + entry.number);
  if (source && !entry.card) {
    const template = document.createElement("template");
    template.innerHTML = source.textContent;
    entry.card = template.content.firstElementChild;
  }
  return entry.card;
}

function fill(parent, children) {
  const same = parent.children.length === children.length && children.every((c, i) => c === parent.children[i]);
  if (same) return; // so that a player keeps playing, and the reader keeps their place
  const fragment = document.createDocumentFragment();
  for (const child of children) fragment.append(child);
  parent.replaceChildren(fragment);
}

function filterInWords() {
  const text = view.search.trim() && `the text “${view.search.trim()}”`;
  const kind = view.kind && `the choice “${byId("kind").selectedOptions[0].text}”`;
  return [text, kind].filter(Boolean).join(" and ");
}

function show(printing = false) {
  if (byId("search").value !== view.search) byId("search").value = view.search;
  byId("kind").value = view.kind;
  headings.forEach((heading, column) => {
    heading.ariaSort = column !== view.column ? null : view.direction > 0 ? "ascending" : "descending";
  });
  const found = matching(), filter = filterInWords();
  const pages = Math.max(1, Math.ceil(found.length / PAGE));
  view.page = Math.min(view.page, pages - 1);
  const first = printing ? 0 : view.page * PAGE;
  const shown = printing ? found : found.slice(first, first + PAGE);
  fill(table.tBodies[0], shown.map(({ row }) => row));
  fill(byId("details"), shown.map(card).filter(Boolean));
  if (!printing) for (const audio of all("audio")) audio.preload = "metadata";

  const range = `Showing ${count(first + 1)} to ${count(first + shown.length)} of ${count(found.length)}`;
  for (const status of all(".status")) {
    status.textContent =
      (shown.length ? range : "No match") + (filter && `, filtered from ${count(entries.length)} by ${filter}`) + ".";
  }
  byId("partial").hidden = !filter;
  byId("partial").textContent =
    `This printout lists only ${count(found.length)} of the ${count(entries.length)} recordings, ` +
    `filtered by ${filter}. The summary counts them all.`;
  for (const pager of all(".pager")) {
    const [previous, choice, next] = pager.children;
    if (choice.length !== pages) {
      fill(choice, Array.from({ length: pages }, (_, n) => new Option(`Page ${n + 1} of ${pages}`)));
    }
    choice.selectedIndex = view.page;
    previous.disabled = view.page === 0;
    next.disabled = view.page === pages - 1;
    pager.hidden = pages === 1;
  }
}

// The address loses its link to a card, which may no longer be shown.
function change(changes) {
  view = { ...view, page: 0, ...changes };
  show();
  history.replaceState(view, "", location.href.split("#")[0]);
}

// A link to a card or a row turns to its page, and drops a filter that would hide it.
function arrive() {
  const known = history.state !== null;
  view = { ...(history.state ?? view) };
  const number = location.hash.match(/^#(?:file|row)-(\d+)$/)?.[1];
  const entry = entries.find((each) => each.number === number);
  if (entry) {
    if (!matching().includes(entry)) Object.assign(view, { search: "", kind: "" });
    view.page = Math.floor(matching().indexOf(entry) / PAGE);
  }
  show();
  history.replaceState(view, "");
  for (const each of entries) each.row.classList.toggle("found", each === entry);
  const target = byId(location.hash.slice(1));
  // A step that was visited before has its own place on the page, unless the page was loaded anew.
  if (target && (!known || document.readyState !== "complete")) {
    target.scrollIntoView({ block: target === entry?.row ? "center" : "start" });
    (target === entry?.row ? target.querySelector("a") : target)?.focus({ preventScroll: true });
  }
}

headings.forEach((heading, column) => heading.addEventListener("click", () =>
  change({ column, direction: column === view.column ? -view.direction : 1 })));
for (const id of ["search", "kind"]) byId(id).addEventListener("input", () => change({ [id]: byId(id).value }));
all(".pager").forEach((pager, index) => {
  const turnTo = (page) => {
    change({ page });
    if (index) byId(index === 1 ? "recordings" : "cards").scrollIntoView();
  };
  pager.addEventListener("change", ({ target }) => turnTo(target.selectedIndex));
  pager.addEventListener("click", ({ target }) => target.dataset.turn && turnTo(view.page + +target.dataset.turn));
});
addEventListener("popstate", arrive);
addEventListener("beforeprint", () => show(true));
addEventListener("afterprint", () => show());
for (const element of all("#files, .controls")) element.hidden = false;
arrive();
