// Elements and figures. Text only ever becomes a text node, so no data can be markup.

/** @typedef {Node | string | null} Child */

/** A release that the page never hears of must not stop it for good. */
const LONGEST_PRESS_MS = 10000;

/**
 * @param {string} name A tag and its classes, as in `span.badge.late`.
 * @param {...Child} children
 */
export function element(name, ...children) {
  const [tag, ...classes] = name.split(".");
  const made = document.createElement(tag);
  made.className = classes.join(" ");
  made.append(...children.filter((child) => child !== null));
  return made;
}

/**
 * @param {string} tag
 * @param {Record<string, string | number>} attributes
 * @param {...(Node | string)} children
 */
export function shape(tag, attributes, ...children) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, String(value));
  made.append(...children);
  return made;
}

/**
 * @template {HTMLElement} T
 * @param {string} id
 * @param {new () => T} type
 */
export function find(id, type) {
  const found = document.getElementById(id);
  if (!(found instanceof type)) throw new Error(`the page has no #${id}`);
  return found;
}

/** What is to be shown once the pointer is released, by id. `null` while it is up. */
let postponed = /** @type {Map<string, Element[]> | null} */ (null);

function release() {
  const waiting = postponed ?? [];
  postponed = null;
  for (const [id, children] of waiting) show(id, children);
}

// A click is lost if its target moves while the pointer is down. A tap's click comes a little after its release.
let releasing = 0;
addEventListener("pointerdown", ({ button, target }) => {
  clearTimeout(releasing);
  // An open menu keeps the release to itself.
  if (button === 0 && !(target instanceof HTMLSelectElement)) postponed ??= new Map();
  releasing = setTimeout(release, LONGEST_PRESS_MS);
});
for (const name of ["pointerup", "pointercancel"])
  addEventListener(name, () => {
    clearTimeout(releasing);
    releasing = setTimeout(release, 50);
  });

/**
 * Changes only what differs, so that the focus, a selection and a scroll position outlive a refresh.
 * @param {string} id
 * @param {Element[]} children
 */
export function show(id, children) {
  if (postponed) postponed.set(id, children);
  else patch(find(id, HTMLElement), children);
}

/** @param {Node} node */
const keyOf = (node) => (node instanceof HTMLElement ? node.dataset.key : undefined);

/**
 * A node with a key takes the place of the one with that key, and others are paired off in order.
 * @param {Element} parent
 * @param {Node[]} children
 */
function patch(parent, children) {
  const old = [...parent.childNodes];
  const keyed = new Map(old.map((node) => [keyOf(node), node]));
  const others = old.filter((node) => keyOf(node) === undefined);
  const nodes = children.map((child) => {
    const kept = keyOf(child) === undefined ? others.shift() : keyed.get(keyOf(child));
    return kept?.nodeName === child.nodeName ? update(kept, child) : child;
  });
  const wanted = new Set(nodes);
  for (const node of old) if (!wanted.has(node)) node.remove();
  // To move an element is to take the focus from it, so the others are moved around it.
  let next = parent.firstChild;
  for (const node of nodes) {
    if (node === next || (node.parentNode === parent && node.contains(document.activeElement))) next = node.nextSibling;
    else parent.insertBefore(node, next);
  }
}

/**
 * @param {Node} old
 * @param {Node} model
 */
function update(old, model) {
  if (old.isEqualNode(model)) return old;
  if (!(old instanceof Element && model instanceof Element)) return Object.assign(old, { nodeValue: model.nodeValue });
  for (const name of old.getAttributeNames()) if (!model.hasAttribute(name)) old.removeAttribute(name);
  for (const { name, value } of model.attributes) {
    // The page's security policy allows no style attribute to be set.
    if (name === "style" && old instanceof HTMLElement) old.style.cssText = value;
    else if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  }
  patch(old, [...model.childNodes]);
  return old;
}

/**
 * @param {string} name
 * @param {string} address
 * @param {string} label
 */
export function link(name, address, label) {
  const made = element(name, label);
  made.setAttribute("href", address);
  return made;
}

/**
 * A button of a pager. Without an address it is greyed out.
 * @param {string} id
 * @param {string} label
 * @param {string | null} address
 */
export const turn = (id, label, address) =>
  Object.assign(address === null ? element("a.turn", label) : link("a.turn.local", address, label), { id });

/**
 * @param {string[]} columns A name that starts with `#` is that of a column of figures.
 * @param {{ cells: Child[], kind?: string, key?: string }[]} rows
 */
export function table(columns, rows) {
  const labels = columns.map((name) => name.replace("#", ""));
  /** @type {(tag: string, cell: Child, at: number) => HTMLElement} */
  const aligned = (tag, cell, at) => {
    const made = element(columns[at].startsWith("#") ? `${tag}.figure` : tag, cell);
    // On a narrow screen each cell is shown with its label.
    made.dataset.label = labels[at];
    return made;
  };
  const head = element("tr", ...labels.map((label, at) => aligned("th", label, at)));
  const body = rows.map(({ cells, kind, key }) => {
    const row = element(kind ? `tr.${kind}` : "tr", ...cells.map((cell, at) => aligned("td", cell, at)));
    if (key !== undefined) row.dataset.key = key;
    return row;
  });
  return element("table", element("thead", head), element("tbody", ...body));
}

/**
 * A message, with what it has in backticks set as code.
 * @param {string} text
 */
export function prose(text, isSentence = true) {
  const sentence = !isSentence || /^\w*_/.test(text) ? text : text.replace(/^./, (first) => first.toUpperCase());
  return plain(sentence)
    .split("`")
    .map((part, at) => (at % 2 === 1 ? element("code", part) : part));
}

/**
 * Users' text, with its control and direction characters spelt out.
 * @param {string} text
 */
export function plain(text) {
  return text.replace(/[\p{Cc}\p{Bidi_Control}]/gu, (it) => `\\u{${it.charCodeAt(0).toString(16)}}`);
}

/** @param {string} word */
export const badge = (word) => element(`span.badge.${word.replace(/\W/g, "_")}`, word);

/** @param {number} number */
export const count = (number) => Math.round(number).toLocaleString("en-US");

/** @param {string | null} stamp */
export const time = (stamp) => stamp?.replace("T", " ").replace(/(\.\d+)?Z$/, "") ?? "none";

/**
 * @param {string | null} start
 * @param {string | null} end
 */
export function stretch(start, end) {
  if (start === null || end === null) return "all time";
  if (time(start) === time(end)) return time(start);
  const isOneDay = start.slice(0, 10) === end.slice(0, 10);
  return `${time(start)} to ${time(end).slice(isOneDay ? 11 : 0)}`;
}

/** @param {Record<string, string | number>} figures */
export const pairs = (figures) =>
  Object.entries(figures)
    .map(([name, value]) => plain(`${name}=${value}`))
    .join(" ");

/** @param {number} seconds */
export function span(seconds) {
  /** @type {[number, string][]} */
  const units = [
    [86400, "d"],
    [3600, "h"],
    [60, "m"],
    [1, "s"],
  ];
  const [size, unit] = units.find(([size]) => seconds >= size) ?? (seconds > 0 ? [1e-3, "ms"] : [1, "s"]);
  return `${Number((seconds / size).toFixed(1))}${unit}`;
}

/** @param {number} number */
export function bytes(number) {
  const power = Math.min(4, Math.floor(Math.log2(Math.max(number, 1)) / 10));
  return `${Number((number / 1024 ** power).toFixed(1))} ${["B", "KiB", "MiB", "GiB", "TiB"][power]}`;
}
