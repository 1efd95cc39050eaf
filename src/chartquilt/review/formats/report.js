"use strict";
// The address holds the whole view: #page?q=words&release=name&change=kind&at=item&line=7&down=90.
// An item's id alone stands for its page. Without this script the report is one long page.
const root = document.documentElement;
const all = (selector, within = document) => [...within.querySelectorAll(selector)];
const byId = (id) => document.getElementById(id);
const plural = (number, nouns) => `${number} ${nouns.split(" ")[number === 1 ? 0 : 1]}`;

const OPENED_BY_SEARCH = 20;
const MARKS = 2000;
const SLICE_MS = 10;
const ROW_PX = 19.2;
// A place is a line, counted within its owner, so it is the same in a window of any size.
const OWNERS = ".item, .group[id], section";
const LINES = "h2, h3, p, li, pre, summary, .list tr, .diff td:not(.no), .path, .hunk, .tiles, .graph";
const TEXTS = "summary, .path, td:not(.no), p, li, pre";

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
  // With a fair guess at its height, a card that scrolls into sight hardly moves those below it.
  for (const part of [card, ...all(".rows", card)]) {
    part.style.containIntrinsicHeight = `auto ${all("tr, .path, .hunk, summary", part).length * ROW_PX}px`;
  }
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
const wordsOf = ({ q }) => (q ?? "").toLowerCase().split(/[\s`]+/).filter(Boolean);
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
  const lines = item.matches(TEXTS) ? [item] : all(TEXTS, item).filter((one) => !one.parentNode.closest(TEXTS));
  for (const line of lines) {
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
  const head = `${releaseOf(item)} ${(item.querySelector(":scope > summary")?.textContent ?? "")}`.toLowerCase();
  return placesIn(item, wordsOf(view).filter((word) => !head.includes(word)));
}

function showHit(index, row) {
  const item = hits.items[index];
  if (!item.open) openedBySearch.add(item);
  open(item);
  for (const more of all(".more", item)) {
    if (wordsOf(view).some((word) => more.textContent.toLowerCase().includes(word))) more.open = true;
  }
  const stops = stopsIn(item);
  Object.assign(hits, { index, row: row < 0 ? Math.max(stops.length - 1, 0) : row, rows: stops.length });
  all(".hit").forEach((one) => one.classList.remove("hit"));
  item.classList.add("hit");
  byId("position").textContent = `${index + 1}/${hits.items.length}`;
  markWords();
  const stop = stops[hits.row];
  CSS.highlights?.set("hit", Object.assign(new Highlight(...(stop?.ranges ?? [])), { priority: 1 }));
  return stop?.line ?? item.firstElementChild ?? item;
}

// Cards out of sight have an estimated height until they are laid out, so a scroll is made again
// until the page has kept its height for some frames, or the reader scrolls.
function settle(scroll, item) {
  const id = ++settling;
  const again = (frames, height) => {
    if (id !== settling) return;
    scroll();
    chosen = item && { item, offset: offsetOf(item) };
    const now = main.scrollHeight;
    if (frames || now !== height) requestAnimationFrame(() => again(now === height ? frames - 1 : 3, now));
  };
  again(3);
}

function reveal(element) {
  settle(() => {
    const [box, frame] = [element.getBoundingClientRect(), main.getBoundingClientRect()];
    if (box.top < frame.top + byId("results").offsetHeight || box.bottom > frame.bottom) element.scrollIntoView({ block: "center" });
  }, element.closest(".item"));
}

function stepHit(step) {
  const { items, index, row, rows } = hits;
  if (!items.length) return;
  const within = row + step >= 0 && row + step < rows;
  const next = within ? index : (index + step + items.length) % items.length;
  reveal(showHit(next, within ? row + step : Math.min(step, 0)));
  keepPlace();
}

// ---- Pages.

function viewOf(hash) {
  const [name, query] = hash.slice(1).split(/\?(.*)/);
  const given = Object.fromEntries(new URLSearchParams(query));
  const owner = byId(name)?.closest(OWNERS);
  if (!owner || owner.matches("section")) return { ...given, page: name || "summary" };
  return { ...given, page: owner.closest("section").id, at: owner.id };
}

function addressOf({ page, ...rest }) {
  const query = new URLSearchParams(Object.entries(rest).filter(([, value]) => value)).toString();
  return query ? `#${page}?${query}` : `#${page}`;
}

function filter(sections, wanted) {
  for (const item of sections.flatMap((section) => all(".item", section))) item.hidden = !wanted(item);
  for (const part of sections.flatMap((section) => [section, ...all(".group", section)])) {
    part.hidden = !part.querySelector(".item:not([hidden])");
    const count = part.querySelector(":scope > :is(h2, h3) .count");
    if (!count) continue;
    const items = all(".item:not(.about)", part);
    const shown = items.filter((item) => !item.hidden).length;
    count.dataset.whole ??= count.textContent;
    count.textContent = shown && shown < items.length ? `${shown} of ${plural(items.length, count.dataset.noun)}` : count.dataset.whole;
  }
  return shownItems();
}

function clear() {
  all("main > section").forEach((section) => (section.hidden = true));
  all("main :is(.item, .group)[hidden]").forEach((one) => (one.hidden = false));
  all(".count[data-whole]").forEach((count) => (count.textContent = count.dataset.whole));
  all(".hit, .placed").forEach((one) => one.classList.remove("hit", "placed"));
  chosen = undefined;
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
  const inRelease = (item) => !view.release || releaseOf(item) === view.release;
  if (!words.length) {
    if (isPatch && view.release && !filter([page], (item) => inRelease(item) || !releaseOf(item)).some(inRelease)) {
      say(`This patch changes no object of ${view.release}`, "Show all that it changes", `#${page.id}`);
    }
    return page;
  }
  const inPatch = isPatch ? all(".item", page).filter(matches) : [];
  if (inPatch.length) {
    hits.items = filter([page], (item) => inRelease(item) && matches(item));
    const others = inPatch.length - hits.items.length;
    if (others) say(`${total()} in ${view.release}; ${others} in the rest of this patch`, "Search the whole patch", addressOf({ page: page.id, q: view.q }));
    else say(`${total()} in this patch`, "Search the whole report", everywhere);
    return page;
  }
  hits.items = filter(all(".searched"), (item) => !item.matches(".repeat") && matches(item));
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
  main.classList.toggle("everywhere", !page);
  if (search.value.trim() !== (view.q ?? "").trim()) search.value = view.q ?? "";
  byId("stepper").hidden = !hits.items.length;
  markCurrent(page);
  if (page) centreGraphs(page);
  const objects = shownItems().filter((item) => item.matches(".change"));
  if (view.release && !words.length && objects.length <= OPENED_BY_SEARCH) objects.forEach(open);
  hits.items.slice(0, OPENED_BY_SEARCH).filter((item) => item.open === false).forEach((item) => {
    openedBySearch.add(item);
    item.open = true;
  });
  restorePlace();
  buildSoon(shownItems().filter((item) => item.open));
}

// ---- The place on a page: the address names a line, and the history keeps the rest.

let placing;
// The item that a link, a key or the search led to. It is the place until the reader scrolls.
let chosen;
const covered = () => byId("results").offsetHeight;
const linesOf = (owner) => [owner, ...all(LINES, owner).filter((line) => line !== owner.firstElementChild && line.closest(OWNERS) === owner)];

function offsetOf(element) {
  // A phone hides some cells of a diff, and then another of the row stands for them.
  const cells = element.matches("td") ? element.parentNode.children : [];
  const boxed = [element, ...cells].find((one) => one.getClientRects().length) ?? element;
  return boxed.getBoundingClientRect().top - main.getBoundingClientRect().top;
}

// The chosen item, or else the first line in sight; nothing at the top of a page.
function currentPlace() {
  if (chosen && Math.abs(offsetOf(chosen.item) - chosen.offset) < 2) return chosen.item;
  const frame = main.getBoundingClientRect();
  for (let y = frame.top + covered() + 2; main.scrollTop && y < frame.bottom; y += 6) {
    const lines = document.elementsFromPoint(frame.left + frame.width * 0.75, y).map((one) => one.closest(`section :is(${LINES})`));
    if (lines.some(Boolean)) return lines.find(Boolean);
  }
}

function keepPlace() {
  clearTimeout(placing);
  if (viewOf(location.hash).page !== view.page) return;
  const { page, q, release, change } = view;
  const element = currentPlace();
  const owner = element?.closest(OWNERS);
  const line = owner && Math.max(linesOf(owner).indexOf(element), 0);
  const offset = owner && offsetOf(linesOf(owner)[line]);
  const down = element === chosen?.item ? 0 : Math.round(covered() - offset);
  const whole = q || release || change || !owner;
  const address = addressOf(whole ? { page, q, release, change, at: owner?.id, line, down } : { page: owner.id, line, down });
  const opened = shownItems().filter((one) => one.open).map((one) => one.id);
  history.replaceState({ ...history.state, place: { opened, offset, row: hits.row } }, "", address);
}

function keepPlaceSoon() {
  clearTimeout(placing);
  placing = setTimeout(keepPlace, 150);
}

function restorePlace() {
  const kept = history.state?.place;
  const items = shownItems();
  const named = byId(view.at ?? (view.line || view.down ? view.page : ""));
  const owner = named?.closest("[hidden]") ? null : named;
  if (kept) {
    const opened = new Set(kept.opened);
    items.filter((one) => one.tagName === "DETAILS").forEach((one) => (one.open = opened.has(one.id)));
  }
  const index = items.indexOf(owner);
  if (index >= 0) {
    if (!kept || owner.open) open(owner);
    // It and the item before it are laid out in full, so that a small scroll moves nothing.
    items.slice(Math.max(index - 1, 0), index + 1).forEach((one) => one.classList.add("placed"));
    // Only what stands just above it can move it on the screen.
    items.slice(Math.max(index - OPENED_BY_SEARCH, 0), index + OPENED_BY_SEARCH).filter((one) => one.open).forEach(build);
  }
  main.scrollTop = 0;
  const hit = hits.items.length ? showHit(Math.max(hits.items.indexOf(owner), 0), kept?.row ?? 0) : null;
  const isLink = !kept && !view.line && !view.down;
  if (index >= 0 && isLink) owner.classList.add("hit");
  if (hit && isLink) return reveal(hit);
  if (!owner) return;
  const line = linesOf(owner)[view.line ?? 0] ?? owner;
  const fold = line.matches("summary") ? line.parentNode.parentNode : line.parentNode;
  for (let one = fold.closest("details"); one; one = one.parentNode.closest("details")) one.open = true;
  const offset = kept?.offset ?? covered() + (isLink ? 8 : -Number(view.down ?? 0));
  settle(() => main.scrollBy(0, offsetOf(line) - offset), view.line || view.down ? undefined : owner);
}

// Tab goes on from the place, where the browser would start at the top of the page.
function focusPlace() {
  const element = currentPlace();
  if (!element) return;
  if (element.tabIndex < 0) element.tabIndex = -1;
  element.focus({ preventScroll: true });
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
  history.pushState(viewOf(address).q ? { before: history.state?.before } : null, "", address);
  search.blur();
  navigated();
}

// A new search is a step in the history, and each further letter replaces it. Its end leads back
// to the place where it began.
function searchFor(text) {
  const { page, release, change } = view;
  const q = text.trim();
  if (!q && !view.q) return;
  if (!view.q) keepPlace();
  clearTimeout(placing);
  const before = view.q ? history.state?.before : { state: history.state, address: location.hash };
  if (!q && before) history.replaceState(before.state, "", before.address);
  else history[view.q ? "replaceState" : "pushState"](q ? { before } : null, "", addressOf({ page, q, release, change }));
  show();
}

// ---- Keys and clicks.

function moveFocus(step) {
  const heads = shownItems().filter((item) => item.matches(".change")).map((item) => item.firstElementChild);
  const at = heads.findIndex((head) => head.parentNode.contains(document.activeElement));
  const next = at < 0 ? heads.find((head) => offsetOf(head) >= 0) ?? heads.at(-1) : heads[Math.max(at + step, 0)];
  if (!next) return;
  next.focus({ preventScroll: true });
  settle(() => next.scrollIntoView({ block: "start" }), next.parentNode);
  keepPlace();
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
  if (event.key === "Tab" && !event.shiftKey && [main, document.body].includes(event.target)) focusPlace();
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
  for (const type of ["wheel", "touchmove"]) main.addEventListener(type, () => settling++, { passive: true });
  main.addEventListener("scroll", keepPlaceSoon, { passive: true });
  search.addEventListener("input", () => searchFor(search.value));
  byId("skip").addEventListener("click", () => main.focus());
  byId("menu").addEventListener("click", () => showMenu(!document.body.classList.contains("menu")));
  byId("theme").addEventListener("click", switchTheme);
  all("main > section").forEach((section) => (section.hidden = true));
  main.classList.add("ready");
  navigated();
});
