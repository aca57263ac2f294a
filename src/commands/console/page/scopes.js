// The scopes: a card for each of a few, and for many a table with a card for the one that is chosen.

/** @import { Report, Scope, Stage } from "./api.js" */
import { badge, bytes, count, element, find, link, plain, prose, show, span, table, time, turn } from "./dom.js";
import { addressOf, changed, query } from "./place.js";
import { ruleDetails, severity, tagLinks } from "./rule.js";

const COLUMNS = ["Scope", "Severity", "Tags", "#Admitted", "#Emitted", "Warnings"];
const TAGS_SHOWN = 3;

/** @type {[Stage, string][]} */
const LOSSES = [
  ["quarantined", "Quarantined"],
  ["duplicate", "Duplicate"],
  ["unmatched", "Unmatched"],
  ["unresolved", "No entity"],
  ["late", "Too late"],
  ["shed", "Shed"],
];

/** @param {Report} report */
export function showScopes(report) {
  const { ranked, totals, scopes, chosen } = report;
  find("library", HTMLElement).hidden = !ranked && totals.described === 0;
  const kinds = /** @type {const} */ ([
    [totals.fired, "fired"],
    [totals.troubled, "in trouble"],
    [totals.disabled, "disabled"],
  ]);
  const parts = kinds.filter(([number], at) => number > 0 || at === 0).map(([it, what]) => `${count(it)} ${what}`);
  show("totals", [element("span", [`${count(totals.scopes)} in all`, ...parts].join(" · "))]);
  const rows = ranked ? [table(COLUMNS, scopes.map(scopeRow))] : [];
  show("ranking", scopes.length > 0 ? rows : [element("p.none", "No scope fits these filters.")]);
  show("scope_pager", ranked ? pager(report) : []);
  show("scopes", (ranked ? (chosen ? [chosen] : []) : scopes).map(scopeCard));
}

/** @param {Scope} scope */
function scopeRow({ name, rule, enabled, warnings, funnel }) {
  const isChosen = name === query().get("scope");
  const label = link("a.name.local", addressOf(changed({ scope: isChosen ? "" : name })), plain(rule?.title ?? name));
  const tags = rule?.tags ?? [];
  const states = enabled ? warnings.map((code) => element("span.badge.warning", plain(code))) : [badge("disabled")];
  return {
    key: name,
    kind: isChosen ? "chosen" : undefined,
    cells: [
      Object.assign(label, { title: plain(name) }),
      severity(rule),
      tags.length > 0
        ? element(
            "span",
            tagLinks(tags.slice(0, TAGS_SHOWN)),
            tags.length > TAGS_SHOWN ? element("small", ` +${tags.length - TAGS_SHOWN}`) : null,
          )
        : null,
      count(funnel.admitted),
      count(funnel.emitted),
      states.length > 0 ? element("span", ...states) : null,
    ],
  };
}

/** @param {Report} report */
function pager({ scopes, fitting, skipped, limit }) {
  const last = skipped + scopes.length;
  /** @param {number} skip */
  const from = (skip) => addressOf(query({ skip: skip > 0 ? String(skip) : "" }));
  return [
    element("small", scopes.length > 0 ? `${count(skipped + 1)} to ${count(last)} of ${count(fitting)}` : ""),
    turn("previous", "Previous", skipped > 0 ? from(Math.min(skipped, fitting) - limit) : null),
    turn("next", "Next", last < fitting ? from(last) : null),
  ];
}

/** @param {Scope} scope */
function scopeCard(scope) {
  const holder = scope.held_by;
  const behind = holder?.behind_seconds ? `, ${span(holder.behind_seconds)} behind` : "";
  const waits = holder ? ` · waits for ${holder.source}, partition ${holder.partition}${behind}` : "";
  const settled = scope.settled === scope.watermark ? "" : `, settled ${time(scope.settled)}`;
  const watermark = scope.ended ? "All input has ended" : `Watermark ${time(scope.watermark)}${settled}${waits}`;
  return element(
    "article.card.scope",
    element(
      "div.heading",
      element("h2", plain(scope.rule?.title ?? scope.name)),
      scope.rule?.title ? element("code", plain(scope.name)) : null,
      severity(scope.rule),
      scope.enabled ? null : badge("disabled"),
      scope.suspended ? badge("suspended") : null,
      element("small", plain(watermark)),
    ),
    ruleDetails(scope.rule),
    element("div.halves", funnel(scope), element("div", lateness(scope), state(scope))),
    scope.roles.length > 0 ? roles(scope) : null,
  );
}

/** @param {Scope} scope */
function roles({ roles, roles_since_upgrade, excluded_by_null }) {
  const items = roles.map(({ name, source, matched, admitted, reads_context }) => {
    const made = element(
      admitted === 0 ? "li.unplayed" : "li",
      `${plain(name)} `,
      element("strong", `${reads_context && matched > 0 ? "up to " : ""}${count(matched)}`),
      admitted < matched ? element("small", ` · ${count(admitted)} admitted`) : null,
      ...excluded_by_null
        .filter(({ role }) => role === name)
        .map(({ field, events }) =>
          element("small", ...prose(` · ${count(events)} left out by a null in \`${field}\``)),
        ),
    );
    made.title = `Events of source ${plain(source)} that fit the role`;
    return made;
  });
  const title = roles_since_upgrade ? "Events by role, since the upgrade" : "Events by role";
  return element("div.roles", element("h3", title), element("ul", ...items));
}

/**
 * @param {string} kind
 * @param {number} from A share of the track, as is `width`.
 * @param {number} width
 */
function bar(kind, from, width) {
  const fill = element(`span.fill.${kind}`);
  fill.style.left = `min(${from * 100}%, 100% - 2px)`;
  fill.style.width = `${Math.min(width, 1) * 100}%`;
  return element("span.track", width > 0 ? fill : null);
}

/**
 * Each loss is drawn where it is cut from what was left.
 * @param {Scope} scope
 */
function funnel({ funnel }) {
  const all = Math.max(funnel.read, funnel.emitted, 1);
  /** @type {(stage: Stage, label: string, from: number) => HTMLElement} */
  const row = (stage, label, from) =>
    element(
      `div.stage.${stage}${funnel[stage] === 0 ? ".empty" : ""}`,
      element("span", label),
      bar(stage, from / all, funnel[stage] / all),
      element("span.figure", count(funnel[stage])),
    );
  let left = funnel.read;
  const losses = LOSSES.filter(([stage]) => funnel[stage] > 0 || !["unresolved", "shed"].includes(stage));
  return element(
    "div.funnel",
    element("h3", "Records to versions"),
    row("read", "Read", 0),
    ...losses.map(([stage, label]) => {
      left -= funnel[stage];
      return row(stage, `− ${label}`, left);
    }),
    row("admitted", "Admitted", 0),
    row("emitted", "Emitted", 0),
  );
}

/** @param {Scope} scope */
function lateness({ funnel, too_late, allowed_lateness_seconds }) {
  const most = Math.max(funnel.admitted, ...too_late.map((bucket) => bucket.events), 1);
  const compact = new Intl.NumberFormat("en-US", { notation: "compact" });
  /** @type {(kind: string, events: number, seconds: number) => HTMLElement} */
  const column = (kind, events, seconds) => {
    const fill = element(`span.fill.${kind}`);
    fill.style.height = events > 0 ? `${2 + (events / most) * 58}px` : "0";
    const made = element(
      "div.column",
      element("small", compact.format(events)),
      fill,
      element("small", `≤${span(seconds)}`),
    );
    made.title = `${count(events)} events`;
    return made;
  };
  const beyond = too_late.map((bucket) => column("late", bucket.events, bucket.up_to_seconds));
  return element(
    "div.lateness",
    element("h3", `Lateness against the allowance of ${span(allowed_lateness_seconds)}`),
    element(
      "div.columns",
      column("admitted", funnel.admitted, allowed_lateness_seconds),
      element("div.beyond", ...(beyond.length > 0 ? beyond : [element("small.none", "None came too late")])),
    ),
  );
}

/** @param {Scope} scope */
function state({ state_bytes, budget_bytes }) {
  const parts = Object.entries(state_bytes ?? {}).filter(([, size]) => size > 0);
  const counted = parts.filter(([name]) => budget_bytes === null || name !== "dedup");
  const used = counted.reduce((sum, [, size]) => sum + size, 0);
  const share = used / (budget_bytes ?? Number.POSITIVE_INFINITY);
  const against = budget_bytes === null ? "" : ` of ${bytes(budget_bytes)}`;
  const figure = element("span.figure", state_bytes ? bytes(used) + against : "released");
  const made = element(
    "div.state",
    element("h3", against ? "State against budget" : "State", figure),
    ...(against ? [bar(share >= 0.8 ? "late" : "read", 0, share)] : []),
  );
  made.title = parts.map(([name, size]) => `${name} ${bytes(size)}`).join(", ");
  return made;
}
