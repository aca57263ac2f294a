// The list of correlations, and one correlation with its history.

/** @import { Head, History, Listing } from "./api.js" */
import { badge, element, plain, show, table, time } from "./dom.js";
import { roleKind, timeline } from "./timeline.js";

/** @param {Head} head */
function windowOf({ window: { start, end } }) {
  if (start === null || end === null) return "all time";
  const isOneDay = start.slice(0, 10) === end.slice(0, 10);
  return `${time(start)} to ${time(end).slice(isOneDay ? 11 : 0)}`;
}

/** @param {Record<string, string | number>} figures */
const pairs = (figures) =>
  Object.entries(figures)
    .map(([name, value]) => plain(`${name}=${value}`))
    .join(" ");

/** @param {Listing} listing */
export function showListing({ correlations, complete }) {
  const rows = correlations.map((head) => {
    const link = element("a.entity", plain(head.entity));
    link.setAttribute("href", `#${encodeURIComponent(head.scope)}/${encodeURIComponent(head.id)}`);
    const figures = [String(head.version), head.confidence.toFixed(3), pairs(head.counts)];
    return { cells: [link, plain(head.scope), windowOf(head), badge(head.status), ...figures, time(head.emitted_at)] };
  });
  const columns = ["Entity", "Scope", "Window", "Status", "#Version", "#Confidence", "Counts", "Emitted"];
  const rest = complete ? "" : "Only the latest are shown. The output may hold more.";
  const note = element("p.none", rows.length > 0 ? rest : `None${complete ? "" : " among the latest versions"}.`);
  show("correlations", rows.length > 0 ? [table(columns, rows), note] : [note]);
}

/** @param {History} history */
export function showHistory({ versions, evidence, complete }) {
  const last = versions[versions.length - 1];
  const roles = [...new Set(evidence.map((event) => event.role))];
  const versionRows = versions.map((version) => ({
    cells: [
      String(version.version),
      time(version.emitted_at),
      badge(version.status),
      version.confidence.toFixed(3),
      element("ul.changes", ...version.changes.map((change) => element("li", plain(change)))),
    ],
  }));
  const evidenceRows = evidence.map((event) => ({
    kind: event.cited ? undefined : "dropped",
    cells: [
      element(`span.role.${roleKind(roles, event.role)}`, plain(event.role)),
      plain(event.source),
      plain(event.id),
      time(event.time),
      time(event.arrived_by),
      String(event.version),
      element("span.fields", plain(event.fields ?? "")),
    ],
  }));
  const about = [plain(last.scope), windowOf(last), pairs({ ...last.counts, ...last.values })].join(" · ");
  show("detail", [
    element("div.heading", element("h2", plain(last.entity)), badge(last.status), element("small", about)),
    element("h3", "Evidence: event time against arrival"),
    timeline(last, versions, evidence, roles),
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
