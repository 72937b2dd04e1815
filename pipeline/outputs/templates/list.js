// The sites as a table or a sheet of pictures, a page at a time.

const PAGE = 60;
const byName = new Intl.Collator(undefined, { numeric: true }).compare;
const list = { sites, start: 0, key: "rank", direction: 1, asPictures: false };
const onPage = () => list.sites.slice(list.start, list.start + PAGE);

function arrange() {
  const query = $("search").value.trim();
  const isFound = searchFor(query);
  const [kind, status] = [$("kind").value, $("status").value];
  const hasStatus = (site) => (status === "to check" ? site.doubt : termsOf(site).includes(status));
  const isWanted = (site) => isFound(site) && (!kind || site.kind === kind) && (!status || hasStatus(site));
  const { key, direction } = list;
  const compare = key === "id" || key === "kind" ? byName : (a, b) => a - b;
  const exact = siteCalled(query);
  list.sites = sites.filter((site) => site !== exact && isWanted(site)).sort((a, b) => direction * compare(a[key], b[key]));
  if (exact) list.sites.unshift(exact);
  matches = new Set(list.sites);
  turnTo(0);
  redrawMap();
  return exact;
}

function turnTo(start) {
  list.start = start;
  const page = onPage();
  $("sites").hidden = list.asPictures;
  $("gallery").hidden = !list.asPictures;
  $("sites").tBodies[0].replaceChildren(...(list.asPictures ? [] : page.map(siteRow)));
  $("gallery").replaceChildren(...(list.asPictures ? page.map(siteCard) : []));
  $("gallery").querySelectorAll("canvas").forEach((canvas, i) => drawPlan(canvas, page[i], { labels: false }));
  const [first, last, total] = [start + 1, start + page.length, list.sites.length].map((n) => n.toLocaleString("en"));
  $("showing").textContent = page.length ? `${first}–${last} of ${total}` : "No site matches.";
  Object.assign($("earlier"), { disabled: start === 0, hidden: list.sites.length <= PAGE });
  Object.assign($("later"), { disabled: start + PAGE >= list.sites.length, hidden: list.sites.length <= PAGE });
  markSelected();
}

function choose(site) {
  select(site);
  if (getComputedStyle($("detail")).position === "static") $("detail").scrollIntoView();
}

function siteRow(site) {
  return element("tr", { onclick: () => choose(site) },
    cell("name", element("button", { className: "link" }, site.id)),
    cell("", site.count ? site.kind : "–"),
    cell("number wide", site.count),
    cell("muted wide", site.arms.map((arm) => `${Math.round(arm.bearing) % 360}°`).join(", ")),
    cell("wide", ...(site.count ? meter(site.confidence) : [])),
    cell("", badge(site)),
  );
}

function siteCard(site) {
  return element("button", { onclick: () => choose(site) },
    element("canvas", {}),
    element("div", {}, element("strong", {}, site.id)),
    element("div", { className: "muted" }, badge(site), site.count ? ` ${site.kind}` : ""),
  );
}

function markSelected() {
  const nodes = (list.asPictures ? $("gallery") : $("sites").tBodies[0]).children;
  onPage().forEach((site, i) => nodes[i].setAttribute("aria-current", site === selected));
}

function step(by) {
  const site = list.sites[list.sites.indexOf(selected) + by];
  if (site) select(site);
}

function switchTo(asPictures) {
  $("as-table").setAttribute("aria-pressed", !asPictures);
  $("as-pictures").setAttribute("aria-pressed", asPictures);
  list.asPictures = asPictures;
  turnTo(list.start);
}

function flip(pages) {
  turnTo(list.start + pages * PAGE);
  $("search").scrollIntoView({ block: "nearest" });
}

for (const header of $("sites").tHead.rows[0].cells) {
  header.onclick = () => {
    list.direction = list.key === header.dataset.sort ? -list.direction : 1;
    list.key = header.dataset.sort;
    document.querySelector("[aria-sort]").removeAttribute("aria-sort");
    header.setAttribute("aria-sort", list.direction > 0 ? "ascending" : "descending");
    arrange();
  };
}
const optionsFor = (values) => [...new Set(values)].sort(byName).map((value) => new Option(value));
$("kind").append(...optionsFor(sites.map((site) => site.kind)));
$("status").append(...optionsFor(sites.flatMap((site) => [site.status, verdict(site)].map(asTerm))));
$("search").oninput = $("kind").onchange = $("status").onchange = () => {
  const wanted = arrange() ?? (matches.has(selected) ? selected : list.sites[0]);
  if (wanted && wanted !== selected) select(wanted, { typed: true });
};
$("search").onkeydown = (event) => {
  if (event.key === "Enter" && list.sites.length) choose(list.sites[0]);
};
$("as-table").onclick = () => switchTo(false);
$("as-pictures").onclick = () => switchTo(true);
$("earlier").onclick = () => flip(-1);
$("later").onclick = () => flip(1);
$("previous").onclick = () => step(-1);
$("next").onclick = () => step(1);
document.onkeydown = (event) => {
  const by = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
  const isTaken = event.target.matches("#map, #search, select") || event.altKey || event.metaKey || event.ctrlKey;
  if (by && !isTaken) step(by);
};
document.addEventListener("selection", () => {
  const place = list.sites.indexOf(selected);
  if (place >= 0 && !onPage().includes(selected)) turnTo(place - place % PAGE);
  markSelected();
});

arrange();
selectFromAddress({ isFirst: true });
