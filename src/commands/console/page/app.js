// Asks for the report once a second, and for correlations when there may be new ones.

/** @import { Report } from "./api.js" */
import { followCorrelation } from "./correlation.js";
import { find, plain } from "./dom.js";
import { get, Refusal } from "./feed.js";
import { offerChoices, setMenu } from "./filters.js";
import { followList } from "./list.js";
import { showReport } from "./overview.js";
import { overviewQuery } from "./place.js";

const POLL_MS = 1000;
/** A frozen run accepts connections and never answers. The page says so after the first time, and gives up after the second. */
const DOUBT_MS = 3000;
const GIVE_UP_MS = 10000;

const token = find("token", HTMLInputElement);
const login = find("login", HTMLFormElement);
const trouble = find("trouble", HTMLElement);

/** @type {Report | null} */
let report = null;
let answeredAt = new Date();
/** The query of the last request for the report. */
let asked = "";

/** @param {Report} report */
function follow({ run_id, totals }) {
  const output = { run: `${run_id}`, versions: `${totals.versions}` };
  followList(output);
  followCorrelation(output);
}

/** @param {Refusal} refusal */
function complain({ status, message }) {
  const since = report ? ` What is shown is from ${answeredAt.toISOString().slice(11, 19)} UTC.` : "";
  const text = plain(message.replace(/^./, (first) => first.toUpperCase()).replace(/\.?$/, ".")) + since;
  if (trouble.textContent !== text) trouble.textContent = text;
  trouble.hidden = false;
  if (status !== 0) login.hidden = status !== 401;
  if (report) showReport(report, false);
}

async function refresh() {
  const doubt = setTimeout(() => complain(new Refusal(0, "The run does not answer.")), DOUBT_MS);
  const wanted = `${overviewQuery()}`;
  asked = wanted;
  const outcome = await get(`overview?${wanted}`, AbortSignal.timeout(GIVE_UP_MS)).catch((refusal) => refusal);
  clearTimeout(doubt);
  if (wanted !== asked) return;
  if (outcome instanceof Refusal) return complain(outcome);
  [report, answeredAt] = [/** @type {Report} */ (outcome), new Date()];
  [trouble.hidden, login.hidden, find("content", HTMLElement).hidden] = [true, true, false];
  showReport(report, true);
  setMenu("scope", report.searchable);
  if (report.totals.described > 0) offerChoices(`${report.run_id}`);
  follow(report);
}

async function poll() {
  try {
    if (!document.hidden) await refresh();
  } finally {
    setTimeout(poll, POLL_MS);
  }
}

login.addEventListener("submit", (event) => {
  event.preventDefault();
  sessionStorage.setItem("token", token.value.replace(/[^!-~]/g, ""));
  token.value = "";
});
addEventListener("popstate", () => {
  if (report) follow(report);
  if (`${overviewQuery()}` !== asked) refresh();
});
poll();
