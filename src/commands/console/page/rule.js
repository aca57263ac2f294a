// What a scope says about itself: its title, severity, tags, description, author and references.

/** @import { Rule } from "./api.js" */
import { badge, element, link, plain } from "./dom.js";
import { addressOf, changed } from "./place.js";

/** @param {Rule | null | undefined} rule */
export const severity = (rule) => (rule?.severity ? badge(rule.severity) : null);

/** @param {string[]} tags */
export const tagLinks = (tags) =>
  element("span.tags", ...tags.map((tag) => link("a.tag.local", addressOf(changed({ tag })), plain(tag))));

/**
 * Only a web address becomes a link, as any other kind could run code or open a program.
 * @param {string} text
 */
function reference(text) {
  if (!/^https?:\/\/[^\s\p{C}]+$/iu.test(text) || !URL.canParse(text)) return plain(text);
  return Object.assign(link("a", text, text), { target: "_blank", rel: "noopener noreferrer" });
}

/**
 * All but the title and the severity, which go in a heading.
 * @param {Rule | null | undefined} rule
 */
export function ruleDetails(rule) {
  if (!rule) return null;
  const { id, description, author, tags, references } = rule;
  const credits = [author && `By ${plain(author)}`, id && `Id ${plain(id)}`].filter(Boolean).join(" · ");
  const lines = description?.trim().split(/\r?\n/);
  return element(
    "div.rule",
    lines ? element("p.description", lines.map(plain).join("\n")) : null,
    tags.length > 0 ? tagLinks(tags) : null,
    credits ? element("small.credits", credits) : null,
    references.length > 0 ? element("ul.references", ...references.map((it) => element("li", reference(it)))) : null,
  );
}
