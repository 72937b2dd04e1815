// The differences from the last nightly run.

const MAX_CHANGES_SHOWN = 2000;
const changes = JSON.parse($("changes-data").textContent);

function changeRow([id, what, x, y]) {
  const site = siteNamed.get(id);
  const onclick = () => {
    if (site) select(site);
    showOnMap(x, y, site?.radius ?? 25);
  };
  return element("tr", {}, cell("", element("button", { className: "link", title: id, onclick }, id)), cell("wraps", what));
}

if (changes?.length) {
  const count = `${changes.length.toLocaleString("en")} change${changes.length === 1 ? "" : "s"}`;
  $("changes-note").append(element("a", { href: "#changes" }, `${count} since the last run`), ".");
  $("changes").hidden = false;
  $("changes").querySelector("tbody").append(...changes.slice(0, MAX_CHANGES_SHOWN).map(changeRow));
  if (changes.length > MAX_CHANGES_SHOWN) {
    $("changes").append(element("p", { className: "muted" }, `These are the first ${MAX_CHANGES_SHOWN}. The run's folder lists them all.`));
  }
} else if (changes) {
  $("changes-note").append("Nothing has changed since the last run.");
}
