// The list of correlations, with its filters and pages.

/** @import { Listing, Output } from "./api.js" */
import { badge, count, element, find, link, pairs, plain, prose, show, stretch, table, time } from "./dom.js";
import { Feed, Refusal } from "./feed.js";
import { addressOf, FILTERS, fragmentOf, go, query } from "./place.js";

const PAGE = "25";
const TYPING_MS = 250;
/** The rows stay where they are for so long after the mouse has moved over them. */
const AIMING_MS = 1500;
const COLUMNS = ["Entity", "Scope", "Window", "Status", "#Version", "#Confidence", "Counts", "Emitted"];

const form = find("filters", HTMLFormElement);
const rows = find("correlations", HTMLElement);
const entity = find("entity", HTMLInputElement);
const resume = find("resume", HTMLButtonElement);
const fields = FILTERS.map((name) => /** @type {HTMLInputElement | HTMLSelectElement} */ (find(name, HTMLElement)));

/** The run and the query of the rows that are asked for, and of those on show. */
const view = { wanted: "", shown: "", keys: "" };
/** An answer that waits, as it would move a row from under the user. */
let held = /** @type {Listing | null} */ (null);
let aimingUntil = 0;
let scopes = /** @type {string[]} */ ([]);

/** @type {Feed<Listing>} */
const feed = new Feed((outcome) => {
  if (!(outcome instanceof Refusal)) return offer(outcome);
  // The page as a whole says that there is no answer, and the rows are still those asked for.
  if (outcome.status === 0 && view.shown === view.wanted) return;
  display([element("p.finding.warning", ...prose(outcome.message))], []);
  view.shown = "";
});

/** @param {Output} output */
export function followList({ run, versions }) {
  const wanted = `${run} ${query()}`;
  if (wanted !== view.wanted) {
    [view.wanted, held, resume.hidden] = [wanted, null, true];
    rows.setAttribute("aria-busy", "true");
    feed.reset();
  }
  if (held) offer(held);
  feed.follow(`correlations?${query()}&limit=${PAGE}`, versions);
}

/** @param {Listing} listing */
const keysOf = (listing) => listing.correlations.map((head) => fragmentOf(head.scope, head.id));

/** @param {Listing} listing */
function offer(listing) {
  const [keys, focused] = [keysOf(listing), rows.querySelector(":focus")?.getAttribute("href")];
  const isInUse = performance.now() < aimingUntil || (focused && !keys.includes(focused));
  if (isInUse && view.shown === view.wanted && `${keys}` !== view.keys) [held, resume.hidden] = [listing, false];
  else showListing(listing);
}

/** @param {Listing} listing */
function showListing(listing) {
  const { correlations, complete, skipped, older, newer } = listing;
  const keys = keysOf(listing);
  const body = correlations.map((head, at) => ({
    key: keys[at],
    cells: [
      link("a.entity", keys[at], plain(head.entity)),
      plain(head.scope),
      stretch(head.window.start, head.window.end),
      badge(head.status),
      String(head.version),
      head.confidence.toFixed(3),
      pairs(head.counts),
      time(head.emitted_at),
    ],
  }));
  const isFiltered = query({ before: "" }).size > 0;
  const none = skipped > 0 ? "There are no older ones." : isFiltered ? "None fits these filters." : "None.";
  const last = skipped + body.length;
  const range = body.length > 0 ? `${count(skipped + 1)} to ${count(last)}${complete ? ` of ${count(last)}` : ""}` : "";
  const beyond = complete || older ? "" : "Older versions are beyond the console's reach; the output has them.";
  /** @type {(id: string, label: string, before: string | null) => HTMLElement} */
  const turn = (id, label, before) => {
    const made = before === null ? element("a.turn", label) : link("a.turn", addressOf(query({ before })), label);
    return Object.assign(made, { id });
  };
  const isFirst = !query().has("before");
  display(body.length > 0 ? [table(COLUMNS, body)] : [element("p.none", none)], [
    element("small", [range, beyond].filter(Boolean).join(". ")),
    turn("latest", "Latest", isFirst ? null : ""),
    turn("newer", "Newer", isFirst ? null : (newer ?? "")),
    turn("older", "Older", older),
  ]);
  [view.shown, view.keys] = [view.wanted, `${keys}`];
}

/**
 * @param {Element[]} content
 * @param {Element[]} pager
 */
function display(content, pager) {
  [held, resume.hidden] = [null, true];
  rows.removeAttribute("aria-busy");
  show("correlations", content);
  show("pager", pager);
}

/** @param {string[]} names */
export function showScopes(names) {
  if (`${names}` === `${scopes}`) return;
  scopes = names;
  fillIn();
}

/** Sets the form by the address. */
function fillIn() {
  const given = query();
  // An address can name what the menus do not have.
  const options = new Set([...scopes, ...given.getAll("scope")]);
  fields[0].replaceChildren(new Option("All", ""), ...[...options].map((name) => new Option(plain(name), name)));
  for (const field of fields) {
    const value = given.get(field.id) ?? "";
    if (field instanceof HTMLSelectElement && ![...field.options].some((option) => option.value === value))
      field.add(new Option(plain(value), value));
    field.value = value;
  }
  find("clear", HTMLButtonElement).disabled = given.size === 0;
}

let typing = 0;
/** Back undoes all that was typed into a field in one go. */
let typedIn = /** @type {EventTarget | null} */ (null);
let isOwnMove = false;

/** @param {HTMLInputElement | HTMLSelectElement} field */
function apply(field) {
  const value = field === entity ? field.value : field.value.trim();
  if (value === (query().get(field.id) ?? "")) return;
  isOwnMove = true;
  go(addressOf(query({ [field.id]: value, before: "" })) + location.hash, typedIn === field);
  [isOwnMove, typedIn] = [false, field === entity ? field : null];
  find("clear", HTMLButtonElement).disabled = query().size === 0;
}

// Half a time is another time or none, so only the entity is applied while it is typed.
for (const field of fields) field.addEventListener("change", () => apply(field));
for (const field of fields) field.addEventListener("input", () => field.value === "" && apply(field));
entity.addEventListener("input", () => {
  clearTimeout(typing);
  typing = setTimeout(() => apply(entity), TYPING_MS);
});
entity.addEventListener("blur", () => {
  typedIn = null;
});
form.addEventListener("submit", (event) => event.preventDefault());
find("clear", HTMLButtonElement).addEventListener("click", () => go(location.pathname));
addEventListener("popstate", () => {
  if (isOwnMove) return;
  clearTimeout(typing);
  typedIn = null;
  fillIn();
});

find("pager", HTMLElement).addEventListener("click", (event) => {
  const address = event.target instanceof Element && event.target.getAttribute("href");
  if (!address || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  go(address);
  if (rows.getBoundingClientRect().top < 0) find("list", HTMLElement).scrollIntoView();
});
resume.addEventListener("click", () => held && showListing(held));
rows.addEventListener("pointermove", ({ pointerType, target }) => {
  const isOnLink = target instanceof HTMLAnchorElement;
  if (pointerType === "mouse") aimingUntil = isOnLink ? Number.POSITIVE_INFINITY : performance.now() + AIMING_MS;
});
rows.addEventListener("pointerleave", () => {
  aimingUntil = 0;
});
