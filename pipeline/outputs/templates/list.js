// The sites as a table or a sheet of pictures, a page at a time.

const PAGE = 60;
const byName = new Intl.Collator(undefined, { numeric: true }).compare;
const list = { sites, start: 0, key: "rank", direction: 1, asPictures: false };
const onPage = () => list.sites.slice(list.start, list.start + PAGE);

function arrange() {
  const words = $("search").value.toLowerCase().split(/\s+/);
  const isWanted = (site) => {
    site.text ??= `${site.id} ${site.kind} ${site.status} ${site.doubt} ${site.note}`.toLowerCase();
    return words.every((word) => site.text.includes(word)) && (site.doubt || !$("only-doubtful").checked);
  };
  const { key, direction } = list;
  const compare = key === "id" || key === "kind" ? byName : (a, b) => a - b;
  list.sites = sites.filter(isWanted).sort((a, b) => direction * compare(a[key], b[key]));
  matches = new Set(list.sites);
  turnTo(0);
  redrawMap();
}

function turnTo(start) {
  list.start = start;
  const page = onPage();
  $("sites").hidden = list.asPictures;
  $("gallery").hidden = !list.asPictures;
  $("sites").tBodies[0].replaceChildren(...(list.asPictures ? [] : page.map(siteRow)));
  $("gallery").replaceChildren(...(list.asPictures ? page.map(siteCard) : []));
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
    cell("", element("button", { className: "link", title: site.id }, site.id)),
    cell("", site.count ? site.kind : "–"),
    cell("number", site.count),
    cell("muted", site.arms.map((arm) => `${Math.round(arm.bearing) % 360}°`).join(", ")),
    cell("", ...(site.count ? meter(site.confidence) : [])),
    cell("", badge(site)),
  );
}

function siteCard(site) {
  const canvas = element("canvas", {});
  pictureOf(site).then((picture) => drawPlan(canvas, site, picture, { labels: false }));
  return element("button", { title: site.id, onclick: () => choose(site) },
    canvas,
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
$("search").oninput = $("only-doubtful").onchange = () => {
  arrange();
  if (list.sites.length && !matches.has(selected)) select(list.sites[0]);
};
$("as-table").onclick = () => switchTo(false);
$("as-pictures").onclick = () => switchTo(true);
$("earlier").onclick = () => flip(-1);
$("later").onclick = () => flip(1);
$("previous").onclick = () => step(-1);
$("next").onclick = () => step(1);
document.onkeydown = (event) => {
  const by = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
  if (by && event.target !== $("search") && !event.altKey && !event.metaKey) step(by);
};
document.addEventListener("selection", () => {
  const place = list.sites.indexOf(selected);
  if (place >= 0 && !onPage().includes(selected)) turnTo(place - place % PAGE);
  markSelected();
});

const siteInAddress = () => siteNamed.get(new URLSearchParams(location.hash.slice(1)).get("site"));
addEventListener("hashchange", () => siteInAddress() && select(siteInAddress()));

arrange();
if (sites.length) select(siteInAddress() ?? sites[0]);
document.addEventListener("selection", () => history.replaceState(null, "", `#${new URLSearchParams({ site: selected.id })}`));
