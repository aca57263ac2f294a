// One correlation: how far it can be trusted, its evidence and its versions.

/** @import { Gap, History, Output, Version } from "./api.js" */
import { badge, count, element, find, link, pairs, plain, prose, show, stretch, table, time } from "./dom.js";
import { Feed, Refusal } from "./feed.js";
import { addressOf, correlation, fragmentOf, go, query } from "./place.js";
import { ruleDetails, severity } from "./rule.js";
import { roleKind, timeline } from "./timeline.js";

/** @type {Record<string, string>} */
const GAPS = {
  state_shed: "events were shed to keep the scope within its `state_budget`",
  suspended: "the scope was suspended",
  narrowed: "windows were narrowed under overload",
  input_shed: "input was shed under overload",
  input_lost: "input was gone before it was read",
  max_skipped: "an attempt for this entity was given up at `max_skipped`",
};

const dialog = find("dialog", HTMLDialogElement);
const detail = find("detail", HTMLElement);

/** The run and the correlation that are asked for, and the answer. */
let wanted = "";
let shown = /** @type {History | null} */ (null);

/** @type {Feed<History>} */
const feed = new Feed((outcome) => {
  if (!(outcome instanceof Refusal)) return showHistory(outcome);
  if (outcome.status === 0 && shown) return;
  shown = null;
  show("detail", [element("p", ...prose(outcome.message))]);
});

/**
 * Opens the correlation that the address names, or closes it.
 * @param {Output} output
 */
export function followCorrelation({ run, versions }) {
  const path = correlation();
  if (`${run} ${path}` !== wanted) {
    [wanted, shown] = [`${run} ${path}`, null];
    feed.reset();
    show("detail", [element("p.none", "Searching…")]);
  }
  if (path === undefined) return dialog.close();
  if (!dialog.open) dialog.showModal();
  feed.follow(`correlations/${path}`, versions);
}

/** @param {History} history */
function showHistory(history) {
  shown = history;
  const { rule, versions, evidence, complete } = history;
  const last = versions[versions.length - 1];
  const roles = [...new Set(evidence.map((event) => event.role))];
  const versionRows = versions.map((version) => ({
    cells: [
      String(version.version),
      time(version.emitted_at),
      badge(version.status),
      version.confidence.toFixed(3),
      element("ul.changes", ...version.changes.map((change) => element("li", ...prose(change, false)))),
    ],
  }));
  const evidenceRows = evidence.map((event) => ({
    kind: event.cited ? undefined : "dropped",
    cells: [
      element(`span.role.${roleKind(roles, event.role)}`, plain(event.role)),
      plain(event.source),
      element("span", plain(event.id), " ", event.cited ? null : badge("no longer cited")),
      time(event.time),
      element("span", time(event.arrived_by), " ", event.late ? badge("late") : null),
      String(event.version),
      event.fields === null ? null : element("span.fields", plain(event.fields)),
    ],
  }));
  const figures = pairs({ ...last.counts, ...last.values });
  const about = [plain(last.scope), stretch(last.window.start, last.window.end), figures].join(" · ");
  show("detail", [
    element(
      "div.heading",
      element("h2", plain(last.entity) || "No entity"),
      badge(last.status),
      element("small", about),
    ),
    element(
      "div.about",
      rule ? element("p.what", severity(rule), plain(rule.title ?? last.scope)) : null,
      ruleDetails(rule),
    ),
    element("div.caveats", ...caveats(history, last)),
    element("h3", "Evidence: event time against arrival"),
    timeline(last, versions, evidence, roles, detail.clientWidth),
    element("h3", complete ? "Versions" : "The latest versions"),
    element(
      "div.scrolls.versions",
      table(["#Version", "Emitted", "Status", "#Confidence", "What changed"], versionRows),
    ),
    element("h3", "Events"),
    element(
      "div.scrolls.events",
      table(["Role", "Source", "Id", "Event time", "Arrived by", "#In version", "Fields"], evidenceRows),
    ),
  ]);
}

/**
 * @param {string} kind
 * @param {string} title
 * @param {...HTMLElement} parts
 */
const caveat = (kind, title, ...parts) =>
  element(`article.finding.${kind}`, element("p.what", ...prose(title)), ...parts);

/** @param {string} text */
const paragraph = (text) => element("p", ...prose(text));

/** @param {string[]} texts */
const bullets = (texts) => element("ul", ...texts.map((text) => element("li", ...prose(text))));

/** @param {Gap} gap */
const gapText = ({ reason, from, to }) =>
  `${from && to ? stretch(from, to) : `${from ? time(from) : "the start"} to ${to ? time(to) : "now"}`}: ${GAPS[reason] ?? reason}`;

/**
 * @param {History} history
 * @param {Version} last
 */
function caveats({ cut }, last) {
  const { status, gaps, idle } = last;
  const parts = cut.map((it) => `${count(it.cited)} of the ${count(it.count)} events of role \`${it.role}\``);
  const sources = idle.map((source) => `\`${source}\``).join(", ");
  return [
    status === "retracted" ? retraction(last) : null,
    gaps.length > 0 ? caveat("warning.gaps", "Events may be missing: it has gaps", bullets(gaps.map(gapText))) : null,
    idle.length > 0
      ? caveat("warning.silent", `It asserts an absence while ${sources} was idle, and had not come so far`)
      : null,
    cut.length > 0
      ? caveat(
          "note.cut",
          `The evidence is cut: it lists ${parts.join(", and ")}`,
          paragraph(
            "Counts, values and confidence cover them all. The scope's `max_evidence` sets how many are listed.",
          ),
        )
      : null,
  ];
}

/** @param {Version} version */
function retraction({ scope, entity, window, emitted_at, replaced_by, retracted_because: causes }) {
  const title = `Retracted at ${time(emitted_at)}`;
  if (replaced_by !== null) {
    const other = link("a", fragmentOf(scope, replaced_by), "Open that one");
    return caveat("retracted", `${title}: another correlation absorbed it`, element("p", other));
  }
  const at = window.start === null ? "" : ` --at ${quoted(window.start)}`;
  const command = `corrflow explain PIPELINE --scope ${quoted(scope)} --entity=${quoted(entity)}${at}`;
  const more = [
    paragraph("It repeats the content of the version before. This names the event:"),
    element("pre", command),
  ];
  if (causes.length > 1) return caveat("retracted", `${title}, for one of these causes`, bullets(causes), ...more);
  return caveat("retracted", `${title}: ${causes[0] ?? "it no longer holds"}`, ...more);
}

/**
 * As one word of a shell command.
 * @param {string} text
 */
const quoted = (text) => (/^[\w:.@-]+$/.test(text) ? text : `'${plain(text).replaceAll("'", "'\\''")}'`);

find("close", HTMLButtonElement).addEventListener("click", () => go(addressOf(query())));
dialog.addEventListener("close", () => !dialog.open && correlation() !== undefined && go(addressOf(query())));
addEventListener("resize", () => shown && showHistory(shown));
