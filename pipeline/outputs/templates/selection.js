// Which site is selected. The page's address follows, so Back returns to the one before.

let selected = null;
let unknownName = null;

function announce(site, detail) {
  selected = site;
  document.dispatchEvent(new CustomEvent("selection", { detail }));
}

// A run of `typed` selections, one a keystroke, is one step in the history.
function select(site, { typed = false, follow = true } = {}) {
  const address = `#${new URLSearchParams({ site: site.id })}`;
  if (address !== location.hash) history[typed && history.state?.typed ? "replaceState" : "pushState"]({ typed }, "", address);
  unknownName = null;
  announce(site, { follow });
}

function selectFromAddress({ isFirst = false }) {
  const name = new URLSearchParams(location.hash.slice(1)).get("site");
  // Any other fragment leads to a section of the page.
  if (name === null && location.hash && !isFirst) return;
  unknownName = siteNamed.has(name) ? null : name;
  announce((name === null ? sites[0] : siteNamed.get(name)) ?? null, { follow: true });
  if (unknownName !== null || (isFirst && name !== null)) $("detail").scrollIntoView({ block: "nearest" });
}

addEventListener("hashchange", selectFromAddress);
