// The report: how the run is, what is wrong, and each partition.

/** @import { Diagnosis, Report } from "./api.js" */
import { badge, count, element, plain, prose, show, span, table, time } from "./dom.js";
import { showScopes } from "./scopes.js";

const PARTITIONS_SHOWN = 64;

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
  showScopes(report);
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

/** @param {Report} report */
function partitions({ sources, diagnoses }) {
  const stalls = diagnoses.filter((it) => it.code === "stalled_partition");
  /** @type {(source: string, scopes: string[]) => boolean} */
  const isStalled = (source, scopes) =>
    stalls.some((it) => (it.scope === null ? it.source === source && scopes.length > 0 : scopes.includes(it.scope)));
  const all = sources.flatMap(({ name, partitions }) => partitions.map((partition) => ({ name, ...partition })));
  const rows = all
    .filter((it, at) => at < PARTITIONS_SHOWN || it.holds_back.length > 0)
    .map((it) => ({
      kind: isStalled(it.name, it.holds_back) ? "stalled" : undefined,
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
