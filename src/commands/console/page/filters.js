// The two forms of filters, which mirror the page's address.

/** @import { Choices } from "./api.js" */
import { find, plain } from "./dom.js";
import { get } from "./feed.js";
import { addressOf, changed, FILTERS, go, query } from "./place.js";

const TYPING_MS = 250;
const GIVE_UP_MS = 10000;

const fields = FILTERS.map((name) => /** @type {HTMLInputElement | HTMLSelectElement} */ (find(name, HTMLElement)));
/** Half a time is another time or none, so only these are applied while they are typed. */
const typed = ["entity", "author", "text"].map((name) => find(name, HTMLInputElement));
const clear = find("clear", HTMLButtonElement);

/** The items of the menus that depend on the pipeline. */
const menus = /** @type {Record<string, string[]>} */ ({ scope: [], tag: [] });
/** The run whose tags and authors are on offer. */
let offeredFor = "";

/**
 * @param {string} name
 * @param {string[]} items
 */
export function setMenu(name, items) {
  if (`${items}` === `${menus[name]}`) return;
  menus[name] = items;
  fillIn(find(name, HTMLSelectElement));
}

/** @param {string} run */
export async function offerChoices(run) {
  if (run === offeredFor) return;
  offeredFor = run;
  try {
    const { tags, authors } = /** @type {Choices} */ (await get("choices", AbortSignal.timeout(GIVE_UP_MS)));
    setMenu("tag", tags);
    find("authors", HTMLDataListElement).replaceChildren(...authors.map((author) => new Option("", author)));
  } catch {
    offeredFor = "";
  }
}

/**
 * Sets a field by the address.
 * @param {HTMLInputElement | HTMLSelectElement} field
 */
function fillIn(field) {
  const value = query().get(field.id) ?? "";
  if (field.id in menus)
    field.replaceChildren(new Option("All", ""), ...menus[field.id].map((item) => new Option(plain(item), item)));
  // An address can name what the menus do not have.
  if (field instanceof HTMLSelectElement && ![...field.options].some((option) => option.value === value))
    field.add(new Option(plain(value), value));
  field.value = value;
}

let typing = 0;
/** Back undoes all that was typed into a field in one go. */
let typedIn = /** @type {EventTarget | null} */ (null);
let isOwnMove = false;

/** @param {HTMLInputElement | HTMLSelectElement} field */
function apply(field) {
  const value = field.id === "entity" ? field.value : field.value.trim();
  if (value === (query().get(field.id) ?? "")) return;
  isOwnMove = true;
  go(addressOf(changed({ [field.id]: value })) + location.hash, typedIn === field);
  [isOwnMove, typedIn] = [false, typed.find((it) => it === field) ?? null];
}

function followAddress() {
  clear.disabled = query().size === 0;
  if (isOwnMove) return;
  clearTimeout(typing);
  typedIn = null;
  fields.forEach(fillIn);
}

for (const field of fields) field.addEventListener("change", () => apply(field));
for (const field of fields) field.addEventListener("input", () => field.value === "" && apply(field));
for (const field of typed) {
  field.addEventListener("input", () => {
    clearTimeout(typing);
    typing = setTimeout(() => apply(field), TYPING_MS);
  });
  field.addEventListener("blur", () => {
    typedIn = null;
  });
}
for (const form of ["rules", "filters"])
  find(form, HTMLFormElement).addEventListener("submit", (event) => event.preventDefault());
clear.addEventListener("click", () => go(location.pathname));
addEventListener("popstate", followAddress);
followAddress();
