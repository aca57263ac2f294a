// The list of correlations, in pages.

/** @import { Listing, Output, Rule } from "./api.js" */
import { badge, count, element, find, link, pairs, plain, prose, show, stretch, table, time, turn } from "./dom.js";
import { Feed, Refusal } from "./feed.js";
import { addressOf, fragmentOf, listQuery, query } from "./place.js";
import { severity } from "./rule.js";

const PAGE = "25";
/** The rows stay where they are for so long after the mouse has moved over them. */
const AIMING_MS = 1500;
const COLUMNS = ["Entity", "Scope", "Window", "Status", "#Version", "#Confidence", "Counts", "Emitted"];

const rows = find("correlations", HTMLElement);
const resume = find("resume", HTMLButtonElement);

/** The run and the query of the rows that are asked for, and of those on show. */
const view = { wanted: "", shown: "", keys: "" };
/** An answer that waits, as it would move a row from under the user. */
let held = /** @type {Listing | null} */ (null);
let aimingUntil = 0;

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
  const wanted = `${run} ${listQuery()}`;
  if (wanted !== view.wanted) {
    [view.wanted, held, resume.hidden] = [wanted, null, true];
    rows.setAttribute("aria-busy", "true");
    feed.reset();
  }
  if (held) offer(held);
  feed.follow(`correlations?${listQuery()}&limit=${PAGE}`, versions);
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

/** @type {(name: string, rule: Rule | undefined) => HTMLElement} */
const scopeCell = (name, rule) =>
  Object.assign(element("span", severity(rule), plain(rule?.title ?? name)), { title: plain(name) });

/** @param {Listing} listing */
function showListing(listing) {
  const { correlations, rules, complete, skipped, older, newer } = listing;
  const keys = keysOf(listing);
  const body = correlations.map((head, at) => ({
    key: keys[at],
    cells: [
      link("a.entity", keys[at], plain(head.entity) || "(none)"),
      scopeCell(head.scope, Object.hasOwn(rules, head.scope) ? rules[head.scope] : undefined),
      stretch(head.window.start, head.window.end),
      badge(head.status),
      String(head.version),
      head.confidence.toFixed(3),
      pairs(head.counts),
      time(head.emitted_at),
    ],
  }));
  const isFiltered = listQuery({ before: "" }).size > 0;
  const none = skipped > 0 ? "There are no older ones." : isFiltered ? "None fits these filters." : "None.";
  const last = skipped + body.length;
  const range = body.length > 0 ? `${count(skipped + 1)} to ${count(last)}${complete ? ` of ${count(last)}` : ""}` : "";
  const beyond = complete || older ? "" : "Older versions are beyond the console's reach; the output has them.";
  /** @param {string | null} before */
  const from = (before) => (before === null ? null : addressOf(query({ before })));
  const isFirst = !query().has("before");
  display(body.length > 0 ? [table(COLUMNS, body)] : [element("p.none", none)], [
    element("small", [range, beyond].filter(Boolean).join(". ")),
    turn("latest", "Latest", from(isFirst ? null : "")),
    turn("newer", "Newer", from(isFirst ? null : (newer ?? ""))),
    turn("older", "Older", from(older)),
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

find("pager", HTMLElement).addEventListener("click", ({ target }) => {
  const isTurn = target instanceof Element && target.hasAttribute("href");
  if (isTurn && rows.getBoundingClientRect().top < 0) find("list", HTMLElement).scrollIntoView();
});
resume.addEventListener("click", () => held && showListing(held));
rows.addEventListener("pointermove", ({ pointerType, target }) => {
  const isOnLink = target instanceof HTMLAnchorElement;
  if (pointerType === "mouse") aimingUntil = isOnLink ? Number.POSITIVE_INFINITY : performance.now() + AIMING_MS;
});
rows.addEventListener("pointerleave", () => {
  aimingUntil = 0;
});
