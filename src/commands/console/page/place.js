// What the page shows is all in its address: the filters and pages in the query, and `#SCOPE/ID` for a correlation.

/** These choose scopes, and with them their correlations. */
const OF_RULES = ["severity", "tag", "author", "text"];
const OF_LIST = ["scope", "entity", "status", "from", "to"];
export const FILTERS = [...OF_LIST, ...OF_RULES, "only"];

/**
 * The page's query, with some parameters changed. An empty one is left out.
 * @param {Record<string, string>} changes
 */
export function query(changes = {}, names = [...FILTERS, "before", "skip"]) {
  const given = new URLSearchParams(location.search);
  const pairs = names.map((name) => [name, changes[name] ?? given.get(name) ?? ""]);
  return new URLSearchParams(pairs.filter(([, value]) => value !== ""));
}

/**
 * The query with other filters, under which the pages that they affect start again.
 * @param {Record<string, string>} filters
 */
export function changed(filters) {
  const staysOnPage = Object.keys(filters).every((name) => OF_LIST.includes(name));
  return query({ ...filters, before: "", ...(staysOnPage ? {} : { skip: "" }) });
}

/** @param {Record<string, string>} changes */
export const listQuery = (changes = {}) => query(changes, [...OF_LIST, ...OF_RULES, "before"]);

export const overviewQuery = () => query({}, ["scope", ...OF_RULES, "only", "skip"]);

/** @param {URLSearchParams} query */
export const addressOf = (query) => `${location.pathname}${query.size > 0 ? "?" : ""}${query}`;

/** @type {(scope: string, id: string) => string} */
export const fragmentOf = (scope, id) => `#${encodeURIComponent(scope)}/${encodeURIComponent(id)}`;

/** `SCOPE/ID`, if the address names a correlation. */
export const correlation = () => /^#([\w-]+\/\w+)$/.exec(location.hash)?.[1];

/**
 * @param {string} address
 * @param {boolean} inPlace Whether Back is to skip the present address.
 */
export function go(address, inPlace = false) {
  if (new URL(address, location.href).href === location.href) return;
  history[inPlace ? "replaceState" : "pushState"](null, "", address);
  dispatchEvent(new PopStateEvent("popstate"));
}

// A link of the class `local` changes only the query, so the page need not be loaded again.
addEventListener("click", (event) => {
  const address = event.target instanceof Element && event.target.closest("a.local")?.getAttribute("href");
  if (!address || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  go(address);
});
