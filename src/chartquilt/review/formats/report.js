"use strict";
// The address holds the whole view: #page?q=words&release=name&change=kind&at=item. An item's id
// alone stands for its page. Without this script the report is one long page.
const root = document.documentElement;
const all = (selector, within = document) => [...within.querySelectorAll(selector)];
const byId = (id) => document.getElementById(id);
const plural = (number, nouns) => `${number} ${nouns.split(" ")[number === 1 ? 0 : 1]}`;

const OPENED_BY_SEARCH = 20;
const MARKS = 2000;
const SLICE_MS = 10;

let main, search;
let view = {};
let settling = 0;
let hits = { items: [], index: -1, row: 0 };
const openedBySearch = new Set();

// ---- Light or dark. Some browsers refuse storage to a local file.

function stored(key, value) {
  try {
    if (value) localStorage.setItem(key, value);
    return localStorage.getItem(key);
  } catch {
    return null;
  }
}

function switchTheme() {
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  root.dataset.theme = (root.dataset.theme ?? system) === "dark" ? "light" : "dark";
  stored("chartquilt-theme", root.dataset.theme);
}

if (stored("chartquilt-theme")) root.dataset.theme = stored("chartquilt-theme");

// ---- The bodies of cards, which wait as text in a noscript element.

const unbuilt = new Set();

function build(card) {
  unbuilt.delete(card);
  const source = card.querySelector(":scope > noscript");
  if (!source) return;
  textOf(card);
  source.insertAdjacentHTML("afterend", source.textContent);
  source.remove();
  requestAnimationFrame(() => centreGraphs(card));
}

function centreGraphs(within) {
  all(".graph", within).forEach((graph) => (graph.scrollLeft = (graph.scrollWidth - graph.clientWidth) / 2));
}

function buildSome() {
  const end = performance.now() + SLICE_MS;
  for (const card of unbuilt) {
    if (card.open) build(card);
    else unbuilt.delete(card);
    if (performance.now() > end) return void setTimeout(buildSome);
  }
  if (wordsOf(view).length) markWords();
}

function buildSoon(cards) {
  const idle = !unbuilt.size;
  cards.filter((card) => card.querySelector(":scope > noscript")).forEach((card) => unbuilt.add(card));
  if (idle && unbuilt.size) buildSome();
}

function open(item) {
  if (item.tagName !== "DETAILS") return;
  build(item);
  item.open = true;
}

// ---- Searching.

const ENTITIES = { amp: "&", lt: "<", gt: ">", "#34": '"', "#39": "'" };
const texts = new WeakMap();
const wordsOf = ({ q }) => (q ?? "").toLowerCase().split(/\s+/).filter(Boolean);
const releaseOf = (item) => item.closest("[data-release]")?.dataset.release ?? "";
const shownItems = () => all("section:not([hidden]) .item:not([hidden])").filter((item) => !item.closest("[hidden]"));

function textOf(item) {
  if (!texts.has(item)) {
    const source = item.querySelector(":scope > noscript");
    const body = (source?.textContent ?? "")
      .replace(/<td class="no[^>]*>\d*|<\/?mark>/g, "")
      .replace(/<[^>]*>/g, " ")
      .replace(/&(amp|lt|gt|#34|#39);/g, (_, name) => ENTITIES[name]);
    const head = source ? item.firstElementChild : item;
    texts.set(item, `${releaseOf(item)} ${head.textContent} ${body}`.toLowerCase());
  }
  return texts.get(item);
}

// The places of `words` in an item, by the row or line that holds them.
function placesIn(item, words) {
  const places = [];
  for (const line of all("summary, .path, td:not(.no), p", item).filter((one) => !one.closest("noscript"))) {
    const text = line.textContent.toLowerCase();
    const ranges = [];
    for (const word of words) {
      for (let at = text.indexOf(word); at >= 0; at = text.indexOf(word, at + word.length)) {
        const [startContainer, startOffset] = nodeAt(line, at);
        const [endContainer, endOffset] = nodeAt(line, at + word.length);
        ranges.push(new StaticRange({ startContainer, startOffset, endContainer, endOffset }));
      }
    }
    const row = line.closest(".diff tr") ?? line;
    if (ranges.length && places.at(-1)?.row === row) places.at(-1).ranges.push(...ranges);
    else if (ranges.length) places.push({ row, line, ranges });
  }
  return places;
}

function nodeAt(element, offset) {
  const walker = document.createTreeWalker(element, NodeFilter.SHOW_TEXT);
  while (walker.nextNode() && offset > walker.currentNode.length) offset -= walker.currentNode.length;
  return [walker.currentNode, Math.min(offset, walker.currentNode.length)];
}

function markWords() {
  const ranges = [];
  for (const item of hits.items) {
    if (ranges.length < MARKS) ranges.push(...placesIn(item, wordsOf(view)).flatMap((place) => place.ranges).slice(0, MARKS));
  }
  CSS.highlights?.set("match", new Highlight(...ranges));
}

// The rows to stop at: those with a word that the item's heading does not already have.
function stopsIn(item) {
  const head = `${releaseOf(item)} ${(item.querySelector("summary") ?? item).textContent}`.toLowerCase();
  return placesIn(item, wordsOf(view).filter((word) => !head.includes(word)));
}

function showHit(index, row) {
  const item = hits.items[index];
  if (!item.open) openedBySearch.add(item);
  open(item);
  const stops = stopsIn(item);
  Object.assign(hits, { index, row: row < 0 ? Math.max(stops.length - 1, 0) : row, rows: stops.length });
  all(".hit").forEach((one) => one.classList.remove("hit"));
  item.classList.add("hit");
  byId("position").textContent = `${index + 1}/${hits.items.length}`;
  markWords();
  const stop = stops[hits.row];
  CSS.highlights?.set("hit", Object.assign(new Highlight(...(stop?.ranges ?? [])), { priority: 1 }));
  return stop?.line ?? item.firstElementChild;
}

// Cards out of sight have an estimated height until they are laid out, so a scroll is made again.
function settle(scroll) {
  const id = ++settling;
  const again = (frames) => {
    if (id !== settling) return;
    scroll();
    if (frames) requestAnimationFrame(() => again(frames - 1));
  };
  again(3);
}

function reveal(element) {
  settle(() => {
    const [box, frame] = [element.getBoundingClientRect(), main.getBoundingClientRect()];
    if (box.top < frame.top + byId("results").offsetHeight || box.bottom > frame.bottom) element.scrollIntoView({ block: "center" });
  });
}

function stepHit(step) {
  const { items, index, row, rows } = hits;
  if (!items.length) return;
  const within = row + step >= 0 && row + step < rows;
  const next = within ? index : (index + step + items.length) % items.length;
  reveal(showHit(next, within ? row + step : Math.min(step, 0)));
  keepPlace(items[next]);
}

// ---- Pages.

function viewOf(hash) {
  const [name, query] = hash.slice(1).split(/\?(.*)/);
  const given = Object.fromEntries(new URLSearchParams(query));
  const item = byId(name)?.closest("main .item");
  return item ? { ...given, page: item.closest("section").id, at: item.id } : { ...given, page: name || "summary" };
}

function addressOf({ page, ...rest }) {
  const query = new URLSearchParams(Object.entries(rest).filter(([, value]) => value)).toString();
  return query ? `#${page}?${query}` : `#${page}`;
}

function filter(sections, wanted) {
  for (const item of sections.flatMap((section) => all(".item", section))) item.hidden = !wanted(item);
  for (const part of sections.flatMap((section) => [section, ...all(".group", section)])) {
    const items = all(".item", part);
    const shown = items.filter((item) => !item.hidden).length;
    const count = part.querySelector(":scope > :is(h2, h3) .count");
    part.hidden = !shown;
    if (!count) continue;
    count.dataset.whole ??= count.textContent;
    count.textContent = shown < items.length ? `${shown} of ${plural(items.length, count.dataset.noun)}` : count.dataset.whole;
  }
  return shownItems();
}

function clear() {
  all("main > section").forEach((section) => (section.hidden = true));
  all("main :is(.item, .group)[hidden]").forEach((one) => (one.hidden = false));
  all(".count[data-whole]").forEach((count) => (count.textContent = count.dataset.whole));
  all(".hit").forEach((one) => one.classList.remove("hit"));
  openedBySearch.forEach((card) => (card.open = false));
  openedBySearch.clear();
  unbuilt.clear();
  settling++;
  CSS.highlights?.clear();
  hits = { items: [], index: -1, row: 0 };
}

// Show the items that the view asks for. The result is the page, where only one is on show.
function select(page, words) {
  const matches = (item) => words.every((word) => textOf(item).includes(word));
  const say = (text, link = "", address = "") => {
    byId("matches").textContent = text;
    Object.assign(byId("widen"), { textContent: link, href: address });
    byId("results").hidden = false;
  };
  const total = () => `${plural(hits.items.length, "match matches")} for “${view.q.trim()}”`;
  const everywhere = addressOf({ page: "summary", q: view.q });
  if (view.page === "objects") {
    const ofKind = (item) => !view.change || item.dataset.change.split(" ").includes(view.change);
    const found = filter(all("section[data-release]"), (item) => ofKind(item) && matches(item));
    const kind = `${view.change ?? ""} object`.trim();
    if (!words.length) return void say(`${found.length} ${kind}${found.length === 1 ? "" : "s"}`);
    hits.items = found;
    return void say(`${total()} among the ${kind}s`, "Search the whole report", everywhere);
  }
  const isPatch = page.matches(".patch");
  if (isPatch && (words.length || view.release)) {
    const found = filter([page], (item) => (!view.release || releaseOf(item) === view.release) && matches(item));
    if (words.length && found.length) {
      hits.items = found;
      say(`${total()} in this patch`, "Search the whole report", everywhere);
    } else if (!found.length && !words.length) {
      say(`This patch changes no object of ${view.release}`, "Show all that it changes", `#${page.id}`);
    }
    if (found.length || !words.length) return page;
  }
  if (!words.length) return page;
  hits.items = filter(all(".searched"), matches);
  say(isPatch ? `None in ${page.dataset.name}; ${total()} in the whole report` : total());
}

function markCurrent(page) {
  const mark = (link, current) => (current ? link.setAttribute("aria-current", "page") : link.removeAttribute("aria-current"));
  all("nav a").forEach((link) => mark(link, link.hash === `#${page?.id}`));
  all(".choices a", page ?? main).forEach((link) => mark(link, link.dataset.release === (view.release ?? "")));
  const current = document.querySelector("nav [aria-current]");
  current?.closest("details")?.setAttribute("open", "");
  current?.scrollIntoView({ block: "nearest" });
}

function show() {
  view = viewOf(location.hash);
  clear();
  byId("results").hidden = true;
  const words = wordsOf(view);
  const known = all("main > section:not(#missing)").find((section) => section.id === view.page);
  byId("wanted").textContent = view.page;
  const page = select(known ?? byId("missing"), words);
  if (page) page.hidden = false;
  main.classList.toggle("filtered", words.length > 0 || !page);
  if (search.value.trim() !== (view.q ?? "").trim()) search.value = view.q ?? "";
  byId("stepper").hidden = !hits.items.length;
  markCurrent(page);
  if (page) centreGraphs(page);
  if (view.release && !words.length && shownItems().length <= OPENED_BY_SEARCH) shownItems().forEach(open);
  hits.items.slice(0, OPENED_BY_SEARCH).filter((item) => item.open === false).forEach((item) => {
    openedBySearch.add(item);
    item.open = true;
  });
  restorePlace();
  buildSoon(shownItems().filter((item) => item.open));
}

// ---- The place on a page: the address names an item, and the history keeps the rest.

let placing;
const offsetOf = (item) => item.getBoundingClientRect().top - main.getBoundingClientRect().top;

function keepPlace(chosen) {
  clearTimeout(placing);
  if (viewOf(location.hash).page !== view.page) return;
  const items = shownItems();
  const inSight = (item) => offsetOf(item) + item.offsetHeight > 8 && offsetOf(item) < main.clientHeight;
  const last = items.find((item) => item.id === view.at);
  const item = chosen ?? (last && inSight(last) ? last : main.scrollTop ? items.find(inSight) : undefined);
  const { page, q, release, change } = view;
  view.at = item?.id;
  const address = item && !(q || release || change) ? `#${item.id}` : addressOf({ page, q, release, change, at: view.at });
  const opened = items.filter((one) => one.open).map((one) => one.id);
  history.replaceState({ opened, top: main.scrollTop, offset: item && offsetOf(item), row: hits.row }, "", address);
}

function keepPlaceSoon() {
  clearTimeout(placing);
  placing = setTimeout(keepPlace, 150);
}

function restorePlace() {
  const state = history.state;
  const items = shownItems();
  const item = items.find((one) => one.id === view.at);
  if (state) {
    const opened = new Set(state.opened);
    items.filter((one) => one.tagName === "DETAILS").forEach((one) => (one.open = opened.has(one.id)));
  }
  if (item) {
    if (!state || item.open) open(item);
    // Only what stands just above it can move it on the screen.
    items.slice(Math.max(items.indexOf(item) - OPENED_BY_SEARCH, 0), items.indexOf(item) + OPENED_BY_SEARCH).filter((one) => one.open).forEach(build);
  }
  main.scrollTop = item ? 0 : state?.top ?? 0;
  const hit = hits.items.length ? showHit(Math.max(hits.items.indexOf(item), 0), state?.row ?? 0) : null;
  if (item && !state) item.classList.add("hit");
  if (hit && !state) reveal(hit);
  else if (item) settle(() => main.scrollBy(0, offsetOf(item) - (state?.offset ?? 8 + byId("results").offsetHeight)));
}

function navigated() {
  clearTimeout(placing);
  showMenu(false);
  show();
  if (document.activeElement !== search) main.focus({ preventScroll: true });
}

// The browser's own jump would scroll, take the focus away, and do nothing for the same address.
function go(address) {
  keepPlace();
  history.pushState(null, "", address);
  search.blur();
  navigated();
}

// A new search is a step in the history, and each further letter replaces it.
function searchFor(q) {
  const { page, release, change } = view;
  if (!view.q) keepPlace();
  clearTimeout(placing);
  history[view.q ? "replaceState" : "pushState"](null, "", addressOf({ page, q: q.trim(), release, change }));
  show();
}

// ---- Keys and clicks.

function moveFocus(step) {
  const heads = shownItems().filter((item) => item.matches(".change")).map((item) => item.firstElementChild);
  const at = heads.findIndex((head) => head.parentNode.contains(document.activeElement));
  const next = at < 0 ? heads.find((head) => offsetOf(head) >= 0) ?? heads.at(-1) : heads[Math.max(at + step, 0)];
  if (!next) return;
  next.focus({ preventScroll: true });
  next.scrollIntoView({ block: "start" });
  keepPlace(next.parentNode);
}

function turnPage(step) {
  const links = all("nav a");
  const next = links[links.findIndex((link) => link.hash === `#${view.page}`) + step];
  if (next) go(next.hash);
}

function showMenu(shown) {
  document.body.classList.toggle("menu", shown);
  byId("menu").setAttribute("aria-expanded", shown);
}

function trace(event) {
  const graph = event.target.closest?.(".graph");
  const name = /over|in/.test(event.type) ? event.target.closest?.(".node")?.dataset.name : undefined;
  graph?.classList.toggle("tracing", name !== undefined);
  for (const edge of graph ? all(".edge", graph) : []) {
    edge.classList.toggle("traced", [edge.dataset.first, edge.dataset.then].includes(name));
  }
}

const keys = {
  "/": () => search.select() ?? search.focus(),
  j: () => moveFocus(1),
  k: () => moveFocus(-1),
  n: () => (hits.items.length ? stepHit(1) : turnPage(1)),
  p: () => (hits.items.length ? stepHit(-1) : turnPage(-1)),
};

function onKey(event) {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.key === "Escape") {
    showMenu(false);
    if (view.q) searchFor("");
    main.focus({ preventScroll: true });
  } else if (event.target === search && event.key === "Enter") {
    stepHit(event.shiftKey ? -1 : 1);
  } else if (event.target !== search && Object.hasOwn(keys, event.key)) {
    keys[event.key]();
  } else {
    return;
  }
  event.preventDefault();
}

function onClick(event) {
  const { open: opens, step } = event.target.dataset ?? {};
  const link = event.target.closest("a[href]");
  if (link && !(event.ctrlKey || event.metaKey || event.shiftKey)) {
    event.preventDefault();
    go(link.getAttribute("href"));
  } else if (opens) {
    const cards = all(".change:not([hidden])", event.target.closest("section"));
    cards.forEach((card) => (card.open = opens === "true"));
    buildSoon(cards);
  } else if (step) {
    stepHit(Number(step));
  } else if (event.target.closest(".item > summary")) {
    build(event.target.closest(".item"));
    keepPlaceSoon();
  }
}

addEventListener("DOMContentLoaded", () => {
  [main, search] = [document.querySelector("main"), byId("search")];
  history.scrollRestoration = "manual";
  addEventListener("keydown", onKey);
  addEventListener("click", onClick);
  addEventListener("popstate", navigated);
  addEventListener("hashchange", () => document.activeElement === document.body && main.focus({ preventScroll: true }));
  addEventListener("beforeunload", () => keepPlace());
  for (const type of ["mouseover", "mouseout", "focusin", "focusout"]) main.addEventListener(type, trace);
  main.addEventListener("toggle", ({ target }) => target.open && !target.closest("[hidden]") && buildSoon([target]), true);
  main.addEventListener("scroll", keepPlaceSoon, { passive: true });
  search.addEventListener("input", () => searchFor(search.value));
  byId("skip").addEventListener("click", () => main.focus());
  byId("menu").addEventListener("click", () => showMenu(!document.body.classList.contains("menu")));
  byId("theme").addEventListener("click", switchTheme);
  all("main > section").forEach((section) => (section.hidden = true));
  main.classList.add("ready");
  navigated();
});
