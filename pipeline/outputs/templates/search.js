// A kind or a status in a query filters by it, and any other word is sought in names and notes.

const asTerm = (text) => text.toLowerCase().replaceAll("_", " ").replace(/\s+/g, " ");
const termsOf = (site) => (site.terms ??= [site.kind, site.status, verdict(site)].map(asTerm));
// Longest first, so that "dead end" is not read as two words.
const TERMS = [...new Set([...data.terms.map(asTerm), ...sites.flatMap(termsOf)])].sort((a, b) => b.length - a.length);

function siteCalled(query) {
  // A "t" asks for a kind, even if some site is named "T".
  if (siteNamed.has(query) || TERMS.includes(asTerm(query))) return siteNamed.get(query);
  return sites.find((site) => site.id.toLowerCase() === query.toLowerCase());
}

function searchFor(query) {
  const text = asTerm(query);
  let rest = ` ${text} `;
  const terms = TERMS.filter((term) => rest !== (rest = rest.replace(` ${term} `, " ")));
  const words = rest.split(" ").filter(Boolean);
  return (site) => {
    site.text ??= asTerm(`${site.id} ${site.note}`);
    const hasWord = (word) => site.text.includes(word) || (word.length > 2 && termsOf(site).some((term) => term.startsWith(word)));
    if (words.length && site.text.includes(text)) return true;
    return terms.every((term) => termsOf(site).includes(term)) && words.every(hasWord);
  };
}
