"use strict";
// Without this script the report is one long page, and every link still works.
const all = (selector, root = document) => [...root.querySelectorAll(selector)];
const main = document.querySelector("main");
const search = document.getElementById("search");
const matches = document.getElementById("matches");
const sections = all("main > section");
const links = all("nav a");
const texts = new Map();
const openedBySearch = new Set();

function endSearch() {
  main.classList.remove("searching");
  matches.textContent = "";
  all(".change[hidden]").forEach((card) => (card.hidden = false));
  openedBySearch.forEach((card) => (card.open = false));
  openedBySearch.clear();
  CSS.highlights?.clear();
}

function showPage() {
  const page = sections.find((section) => `#${section.id}` === location.hash) ?? sections[0];
  search.value = "";
  endSearch();
  sections.forEach((section) => (section.hidden = section !== page));
  for (const link of links) {
    if (link.hash !== `#${page.id}`) link.removeAttribute("aria-current");
    else link.setAttribute("aria-current", "page");
  }
  const current = document.querySelector("nav [aria-current]");
  current.closest("details")?.setAttribute("open", "");
  current.scrollIntoView({ block: "nearest" });
  main.scrollTop = 0;
}

function textOf(card, section) {
  if (!texts.has(card)) {
    const release = section.querySelector(".name")?.textContent ?? "";
    texts.set(card, `${release} ${card.textContent}`.toLowerCase());
  }
  return texts.get(card);
}

function* rangesIn(card, words) {
  const walker = document.createTreeWalker(card, NodeFilter.SHOW_TEXT);
  while (walker.nextNode()) {
    const node = walker.currentNode;
    for (const word of words) {
      const at = node.data.toLowerCase().indexOf(word);
      if (at < 0) continue;
      const end = Math.min(at + word.length, node.length);
      yield new StaticRange({ startContainer: node, startOffset: at, endContainer: node, endOffset: end });
    }
  }
}

function showMatches() {
  const words = search.value.toLowerCase().split(/\s+/).filter(Boolean);
  if (!words.length) return showPage();
  endSearch();
  main.classList.add("searching");
  const found = [];
  for (const section of sections) {
    const cards = section.matches(".searched") ? all(".change", section) : [];
    for (const card of cards) card.hidden = !words.every((word) => textOf(card, section).includes(word));
    const shown = cards.filter((card) => !card.hidden);
    section.hidden = !shown.length;
    found.push(...shown);
  }
  matches.textContent = found.length === 1 ? "1 match" : `${found.length} matches`;
  // Opening and marking hundreds of objects would make typing lag.
  const first = found.slice(0, 20);
  first.filter((card) => !card.open).forEach((card) => openedBySearch.add(card));
  first.forEach((card) => (card.open = true));
  const ranges = first.flatMap((card) => [...rangesIn(card, words)]).slice(0, 2000);
  CSS.highlights?.set("match", new Highlight(...ranges));
  main.scrollTop = 0;
}

function moveFocus(step) {
  const heads = all("section:not([hidden]) .change:not([hidden]) > summary");
  const at = heads.findIndex((head) => head.parentNode.contains(document.activeElement));
  const next = heads[Math.max(at + step, 0)];
  next?.focus({ preventScroll: true });
  next?.scrollIntoView({ block: "start" });
}

function turnPage(step) {
  const next = links[links.findIndex((link) => link.hasAttribute("aria-current")) + step];
  if (next) location.hash = next.hash;
}

function trace(name) {
  document.querySelector(".graph").classList.toggle("tracing", name !== null);
  for (const edge of all(".edge")) {
    edge.classList.toggle("traced", [edge.dataset.first, edge.dataset.then].includes(name));
  }
}

const keys = {
  "/": () => search.focus(),
  j: () => moveFocus(1),
  k: () => moveFocus(-1),
  n: () => turnPage(1),
  p: () => turnPage(-1),
};

addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.target !== search) {
    if (!Object.hasOwn(keys, event.key)) return;
    keys[event.key]();
  } else if (event.key === "Escape") {
    showPage();
    main.focus();
  } else if (event.key === "Enter") {
    moveFocus(1);
  } else {
    return;
  }
  event.preventDefault();
});
addEventListener("hashchange", showPage);
addEventListener("click", (event) => {
  // A link to the page that a search has covered changes no hash.
  if (event.target.closest("a[href]")?.getAttribute("href") === location.hash) showPage();
  const open = event.target.dataset?.open;
  if (open) all(".change", event.target.closest("section")).forEach((card) => (card.open = open === "true"));
});
search.addEventListener("input", showMatches);
document.getElementById("skip").addEventListener("click", () => main.focus());
document.getElementById("theme").addEventListener("click", () => {
  const root = document.documentElement;
  const now = root.dataset.theme ?? (matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light");
  root.dataset.theme = now === "dark" ? "light" : "dark";
});
for (const node of all(".node")) {
  for (const type of ["mouseenter", "focus"]) node.addEventListener(type, () => trace(node.dataset.name));
  for (const type of ["mouseleave", "blur"]) node.addEventListener(type, () => trace(null));
}
showPage();
main.classList.add("ready");
