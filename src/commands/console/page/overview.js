// The report: what is wrong, each scope, and each partition.

/** @import { Diagnosis, Report, Scope, Stage } from "./api.js" */
import { badge, bytes, count, element, plain, prose, show, span, table, time } from "./dom.js";

const PARTITIONS_SHOWN = 64;

/** @type {[Stage, string][]} */
const LOSSES = [
  ["quarantined", "Quarantined"],
  ["duplicate", "Duplicate"],
  ["unmatched", "Unmatched"],
  ["unresolved", "No entity"],
  ["late", "Too late"],
  ["shed", "Shed"],
];

/**
 * @param {Report} report
 * @param {boolean} isCurrent Whether the console still answers.
 */
export function showReport(report, isCurrent) {
  const { latency, diagnoses } = report;
  const isAlive = isCurrent && diagnoses.every((it) => it.code !== "unresponsive");
  const phase = badge(isAlive ? report.phase : isCurrent ? "unresponsive" : "no answer");
  phase.classList.toggle("troubled", isAlive && diagnoses.some((it) => it.severity === "warning"));
  document.body.classList.toggle("stale", !isAlive);
  document.title = `${isAlive ? "" : "No answer · "}${report.pipeline} · corrflow`;
  show("summary", [
    element("h1", plain(report.pipeline)),
    phase,
    fact("Mode", report.mode === "run" ? "live" : "replay"),
    fact("Clock (UTC)", time(report.clock)),
    fact("Overload step", report.overload_step.replace("_", " ")),
    ...(latency ? [fact("Latency, p50 / p99", `${span(latency.p50_seconds)} / ${span(latency.p99_seconds)}`)] : []),
  ]);
  show("diagnoses", [...(isAlive ? verdict(report) : []), ...diagnoses.map(finding)]);
  show("scopes", report.scopes.map(scopeCard));
  show("partitions", partitions(report));
}

/** @type {(name: string, value: string) => HTMLElement} */
const fact = (name, value) => element("div.fact", element("small", name), value);

/**
 * Green is for a run that is at work, or has done all of it, and has no diagnosis.
 * @param {Report} report
 */
function verdict({ phase, mode, diagnoses }) {
  if (phase === "starting") return [element("p.finding", "The run is starting, and takes no new input yet.")];
  if (phase !== "stopped") return diagnoses.length > 0 ? [] : [element("p.finding.fine", "No trouble found.")];
  const text =
    mode === "run" ? "The run has stopped, and takes no input." : "The replay stopped before the end of its input.";
  return [element("p.finding", text)];
}

/** @param {Diagnosis} diagnosis */
function finding({ code, severity, what, advice, example }) {
  return element(
    severity === "warning" ? "article.finding.warning" : "article.finding.note",
    element("p.what", element("span.code", code), ...prose(what)),
    element("p", ...prose(advice)),
    example === null ? null : element("pre", plain(example)),
  );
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
      element("h2", plain(scope.name)),
      scope.suspended ? badge("suspended") : null,
      element("small", plain(watermark)),
    ),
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

/** @param {Report} report */
function partitions({ sources, diagnoses }) {
  const stalled = diagnoses.filter((it) => it.code === "stalled_partition").map((it) => it.scope);
  const all = sources.flatMap(({ name, partitions }) => partitions.map((partition) => ({ name, ...partition })));
  const rows = all
    .filter((it, at) => at < PARTITIONS_SHOWN || it.holds_back.length > 0)
    .map((it) => ({
      kind: it.holds_back.some((scope) => stalled.includes(scope)) ? "stalled" : undefined,
      cells: [
        plain(it.name),
        element("span", `${it.partition} `, element("small", plain(it.log))),
        badge(it.state),
        count(it.records),
        it.rate === null ? "–" : `${count(it.rate)}/s`,
        time(it.watermark),
        it.lag_seconds === null ? "–" : span(it.lag_seconds),
        it.backlog === null ? "–" : count(it.backlog),
        it.holds_back.length === 0
          ? null
          : element("span", ...it.holds_back.map((scope) => element("span.badge.holds", plain(scope)))),
      ],
    }));
  const columns = ["Source", "Partition", "State", "#Records", "#Rate", "Watermark", "#Lag", "#Backlog", "Holds back"];
  const more = `${count(all.length - rows.length)} more are in corrflow status --json.`;
  return [table(columns, rows), ...(rows.length < all.length ? [element("p.none", more)] : [])];
}
