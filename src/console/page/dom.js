// Elements and figures. Text only ever becomes a text node, so no data can be markup.

/** @typedef {Node | string | null} Child */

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

/**
 * Replaces only what differs, so that a selection and the focus outlive a refresh.
 * @param {string} id
 * @param {Element[]} children
 */
export function show(id, children) {
  const parent = find(id, HTMLElement);
  while (parent.children.length > children.length) parent.lastElementChild?.remove();
  children.forEach((child, at) => {
    const old = parent.children.item(at);
    if (!old) parent.append(child);
    else if (!old.isEqualNode(child)) old.replaceWith(child);
  });
}

/**
 * @param {string[]} columns A name that starts with `#` is that of a column of figures.
 * @param {{ cells: Child[], kind?: string }[]} rows
 */
export function table(columns, rows) {
  /** @type {(tag: string, cell: Child, at: number) => HTMLElement} */
  const aligned = (tag, cell, at) => element(columns[at].startsWith("#") ? `${tag}.figure` : tag, cell);
  const head = element("tr", ...columns.map((name, at) => aligned("th", name.replace("#", ""), at)));
  const body = rows.map(({ cells, kind }) =>
    element(kind ? `tr.${kind}` : "tr", ...cells.map((cell, at) => aligned("td", cell, at))),
  );
  return element("table", element("thead", head), element("tbody", ...body));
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
