// What the page shows is all in its address: the list's filters and page in the query, and `#SCOPE/ID` for a correlation.

export const FILTERS = ["scope", "entity", "status", "from", "to"];

/**
 * The query of the list, with some parameters changed. An empty one is left out.
 * @param {Record<string, string>} changes
 */
export function query(changes = {}) {
  const given = new URLSearchParams(location.search);
  const pairs = [...FILTERS, "before"].map((name) => [name, changes[name] ?? given.get(name) ?? ""]);
  return new URLSearchParams(pairs.filter(([, value]) => value !== ""));
}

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
