// The panel of the selected site.

async function showDetail() {
  const site = selected;
  if (!site) return;
  const picture = await pictureOf(site);
  if (site !== selected) return;
  Object.assign($("site-name"), { textContent: site.id, title: site.id });
  const kind = site.count ? `${site.kind}, ` : "";
  $("site-facts").replaceChildren(badge(site), ` ${kind}at ${site.x.toFixed(1)}, ${site.y.toFixed(1)}`);
  const degrees = data.degrees[site.rank];
  $("site-degrees").textContent = degrees?.every(Number.isFinite) ? degrees.map((part) => part.toFixed(6)).join(", ") : "";
  Object.assign($("site-note"), { textContent: site.note, hidden: !site.note });
  $("arms").hidden = !site.count;
  $("arms").tBodies[0].replaceChildren(...site.arms.map(armRow));
  drawPlan($("plan"), site, picture, { arms: $("show-arms").checked });
  $("profile").hidden = !picture?.profile.some(Boolean);
  if (!$("profile").hidden) drawProfile(site, picture.profile);
}

function armRow(arm, number) {
  const { leadsTo } = arm;
  const link = leadsTo && element("button", { className: "link", title: leadsTo.id, onclick: () => select(leadsTo) }, `${arm.metres} m →`);
  return element("tr", {},
    cell("", number),
    cell("number", `${(Math.round(10 * arm.bearing) % 3600 / 10).toFixed(1)}°`),
    cell("number", `${arm.length.toFixed(1)} m`),
    cell("number", `${arm.width.toFixed(1)} m`),
    cell("", ...meter(arm.confidence)),
    ...(data.links.length ? [cell("", link || "")] : []),
  );
}

// Only numbers go into this markup.
function drawProfile(site, profile) {
  // A full arm's median is half the radius. On a smaller scale, noise would look like arms.
  const top = 5 * Math.ceil(Math.max(...profile, site.radius / 2) / 5);
  const x = (bearing) => (38 + bearing / 360 * 372).toFixed(1);
  const y = (radius) => (86 - radius / top * 70).toFixed(1);
  const curve = [...profile, profile[0]].map((radius, i) => `${x(360 * i / profile.length)},${y(radius)}`);
  $("profile").querySelector("svg").innerHTML = [
    ...[0, top].map((radius) =>
      `<path class="rule" d="M${x(0)},${y(radius)}H${x(360)}"/><text x="33" y="${y(radius)}" dy="4" text-anchor="end">${radius} m</text>`),
    `<path class="profile" d="M${x(0)},${y(0)}L${curve.join(" ")}V${y(0)}"/>`,
    ...[..."NESWN"].map((name, i) => `<text x="${x(90 * i)}" y="101" text-anchor="middle">${name}</text>`),
    ...site.arms.map(({ bearing }, number) =>
      `<path class="arm" d="M${x(bearing)},${y(0)}V14"/><text class="arm-number" x="${x(bearing)}" y="10" text-anchor="middle">${number}</text>`),
  ].join("");
}

function showOnMap(x, y, radius) {
  frameAbout(x, y, radius);
  map.scrollIntoView({ block: "nearest" });
}

$("locate").onclick = () => showOnMap(selected.x, selected.y, selected.radius);
$("show-arms").onchange = showDetail;
document.addEventListener("selection", showDetail);
addEventListener("resize", showDetail);
