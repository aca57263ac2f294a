// Asks for the report once a second, and for correlations when there may be new ones.

/** @import { Report } from "./api.js" */
import { showHistory, showListing } from "./correlation.js";
import { element, find, plain, show } from "./dom.js";
import { showReport } from "./overview.js";

const POLL_MS = 1000;
/** A search can read much of a file, so the page spends at most one part in so many on repeating it. */
const SEARCH_SHARE = 20;

const scope = find("scope", HTMLSelectElement);
const entity = find("entity", HTMLInputElement);
const token = find("token", HTMLInputElement);
const login = find("login", HTMLFormElement);
const dialog = find("dialog", HTMLDialogElement);
const trouble = find("trouble", HTMLElement);

/** How many versions there were at the last search, and when the next may be. */
const searched = { versions: -1, restUntil: 0 };

/**
 * @param {string} path
 * @returns {Promise<unknown>}
 */
async function get(path) {
  const secret = sessionStorage.getItem("token");
  const headers = secret === null ? undefined : { Authorization: `Bearer ${secret}` };
  const response = await fetch(`api/v1/${path}`, { headers }).catch(() => {
    throw new Error("The run does not answer. What is shown is from before.");
  });
  login.hidden = response.status !== 401;
  if (response.status === 401)
    throw new Error(secret === null ? "This console needs its token." : "That is not the token.");
  if (!response.ok) throw new Error(await response.text());
  return response.json();
}

/** @param {unknown} error */
const words = (error) => plain(error instanceof Error ? error.message.trim() : String(error));

/** @param {unknown} error */
function complain(error) {
  trouble.textContent = words(error);
  trouble.hidden = false;
}

const query = () => new URLSearchParams({ scope: scope.value, entity: entity.value, limit: "25" }).toString();

async function list() {
  const asked = query();
  const listing = /** @type {import("./api.js").Listing} */ (await get(`correlations?${asked}`));
  if (asked === query()) showListing(listing);
}

/** Opens the correlation that the address names, as `#SCOPE/ID`. */
async function open() {
  const asked = location.hash;
  if (!/^#[\w-]+\/\w+$/.test(asked)) return dialog.close();
  try {
    const history = /** @type {import("./api.js").History} */ (await get(`correlations/${asked.slice(1)}`));
    if (asked === location.hash) showHistory(history);
  } catch (error) {
    show("detail", [element("p", words(error))]);
  }
  if (asked === location.hash && !dialog.open) dialog.showModal();
}

async function refresh() {
  const report = /** @type {Report} */ (await get("status"));
  showReport(report);
  show("scope", [new Option("All scopes", ""), ...report.scopes.map(({ name }) => new Option(name, name))]);
  find("content", HTMLElement).hidden = false;
  const [versions, began] = [report.scopes.reduce((sum, it) => sum + it.funnel.emitted, 0), performance.now()];
  if (versions !== searched.versions && began >= searched.restUntil) {
    await list();
    await open();
    Object.assign(searched, { versions, restUntil: began + (performance.now() - began) * SEARCH_SHARE });
  }
  trouble.hidden = true;
}

async function poll() {
  if (!document.hidden) await refresh().catch(complain);
  setTimeout(poll, POLL_MS);
}

let typing = 0;
entity.addEventListener("input", () => {
  clearTimeout(typing);
  typing = setTimeout(() => list().catch(complain), 250);
});
scope.addEventListener("change", () => list().catch(complain));
login.addEventListener("submit", (event) => {
  event.preventDefault();
  sessionStorage.setItem("token", token.value.replace(/[^!-~]/g, ""));
  token.value = "";
  refresh().catch(complain);
});
find("close", HTMLButtonElement).addEventListener("click", () => dialog.close());
dialog.addEventListener("close", () => history.replaceState(null, "", location.pathname));
addEventListener("hashchange", open);
poll();
