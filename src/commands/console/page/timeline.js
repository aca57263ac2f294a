// A correlation's events on one axis of time: each from when it happened to the version that first cites it.

/** @import { Evidence, Head, Version } from "./api.js" */
import { element, plain, shape } from "./dom.js";

const [RIGHT, TOP] = [30, 26];
/** Below this width an event's name is above its line, and not beside it. */
const NARROW = 600;
const PIXELS_A_MARK = 90;
const PIXELS_A_LETTER = 7;
const EVENTS_DRAWN = 60;
/** Distances between the marks of the axis, in seconds. */
const STEPS = [
  0.01, 0.1, 1, 2, 5, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 10800, 21600, 43200, 86400, 604800, 2592000,
];

/** @type {(roles: string[], role: string) => string} */
export const roleKind = (roles, role) => `role${roles.indexOf(role) % 4}`;

/**
 * @param {Head} last
 * @param {Version[]} versions
 * @param {Evidence[]} evidence
 * @param {string[]} roles
 * @param {number} width In pixels. It is drawn at that size, so that its text stays legible.
 */
export function timeline({ window }, versions, evidence, roles, width) {
  const [left, pitch] = width < NARROW ? [RIGHT, 32] : [190, 20];
  const letters = Math.floor((width < NARROW ? width : left - 10) / PIXELS_A_LETTER);
  const events = evidence.slice(0, EVENTS_DRAWN);
  const stamps = [window.start, window.end, ...events.map((it) => it.time), ...versions.map((it) => it.emitted_at)];
  const times = stamps.map((stamp) => Date.parse(stamp ?? "")).filter(Number.isFinite);
  const from = Math.min(...times);
  const length = Math.max(Math.max(...times) - from, 1);
  /** @param {string | number} at */
  const x = (at) => left + ((new Date(at).getTime() - from) / length) * (width - left - RIGHT);
  const bottom = TOP + Math.max(events.length, 1) * pitch + 6;
  const label = "Each event, from its time to the version that first cites it";
  const picture = shape("svg", { viewBox: `0 0 ${width} ${bottom + 22}`, role: "img", "aria-label": label });

  if (window.start !== null && window.end !== null) {
    const size = { width: Math.max(x(window.end) - x(window.start), 1), height: bottom - TOP + 4 };
    picture.append(shape("rect", { class: "window", x: x(window.start), y: TOP - 4, ...size }));
  }
  picture.append(shape("line", { class: "axis", x1: left, x2: width - RIGHT, y1: bottom, y2: bottom }));
  for (const [at, text] of marks(from, length, Math.max((width - left - RIGHT) / PIXELS_A_MARK, 2))) {
    picture.append(shape("line", { class: "axis", x1: x(at), x2: x(at), y1: bottom, y2: bottom + 4 }));
    picture.append(shape("text", { x: x(at), y: bottom + 17, "text-anchor": "middle" }, text));
  }
  let labelled = Number.NEGATIVE_INFINITY;
  for (const { version, emitted_at } of versions) {
    const at = x(emitted_at);
    picture.append(shape("line", { class: "version", x1: at, x2: at, y1: TOP - 8, y2: bottom }));
    if (at - labelled < 20) continue;
    picture.append(shape("text", { x: at, y: TOP - 13, "text-anchor": "middle" }, `v${version}`));
    labelled = at;
  }
  events.forEach((event, row) => {
    const [y, happened, arrived] = [TOP + (row + 1) * pitch - 10, x(event.time), x(event.arrived_by)];
    const name = plain(`${event.role} ${event.id}`);
    picture.append(
      shape(
        "g",
        { class: `event ${roleKind(roles, event.role)}${event.cited ? "" : " dropped"}` },
        shape("title", {}, `${name}: at ${event.time}, arrived by ${event.arrived_by}`),
        shape(
          "text",
          { x: 0, y: width < NARROW ? y - 9 : y + 4 },
          name.length > letters ? `${name.slice(0, letters - 1)}…` : name,
        ),
        shape("line", { x1: happened, x2: arrived, y1: y, y2: y }),
        shape("circle", { class: "arrival", cx: arrived, cy: y, r: 4 }),
        shape("circle", { cx: happened, cy: y, r: 4 }),
      ),
    );
  });
  const more = evidence.length > events.length ? ` The first ${events.length} are drawn.` : "";
  const key = `● event time   ○ arrived by the version that first cites it. The window is shaded; times are UTC.${more}`;
  return element("figure", picture, element("figcaption", key));
}

/**
 * @param {number} from In milliseconds, as is `length`.
 * @param {number} length
 * @param {number} most
 * @returns {[number, string][]}
 */
function marks(from, length, most) {
  const step = (STEPS.find((step) => length / step <= most * 1000) ?? Math.ceil(length / most / 864e5) * 86400) * 1000;
  const [start, end] =
    step >= 864e5 ? [0, 10] : step >= 216e5 ? [5, 16] : [11, step >= 6e4 ? 16 : step >= 1e3 ? 19 : 23];
  /** @type {[number, string][]} */
  const found = [];
  for (let at = Math.ceil(from / step) * step; at <= from + length; at += step) {
    found.push([at, new Date(at).toISOString().slice(start, end).replace("T", " ")]);
  }
  return found;
}
