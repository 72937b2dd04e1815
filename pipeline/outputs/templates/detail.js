// The panel of the selected site.

function showDetail() {
  const site = selected;
  $("detail").hidden = !site && unknownName === null;
  $("unknown-site").hidden = unknownName === null;
  $("unknown-site").textContent = unknownName === null ? "" : `This report has no site named “${unknownName}”. Choose one from the map or the list.`;
  $("site").hidden = !site;
  $("site-name").textContent = site?.id ?? "";
  if (!site) return;
  const facts = [site.count && site.kind, site.skew >= 0.5 && `skew ${Math.round(site.skew)}°`, site.z !== null && `elevation ${site.z.toFixed(1)} m`];
  $("site-facts").replaceChildren(badge(site), ` ${facts.filter(Boolean).join(", ")}`);
  $("site-place").textContent = coordinates(site);
  const degrees = data.degrees[site.rank];
  $("site-degrees").textContent = degrees?.every(Number.isFinite) ? degrees.map((part) => part.toFixed(6)).join(", ") : "";
  Object.assign($("site-note"), { textContent: site.note, hidden: !site.note, className: site.doubt ? "notice" : "muted" });
  const hadFocus = $("arms").contains(document.activeElement);
  $("arms").hidden = !site.count;
  $("arms").tBodies[0].replaceChildren(...site.arms.map(armRow));
  if (hadFocus) $("site-name").focus({ preventScroll: true });
  drawPlan($("plan"), site, { arms: $("show-arms").checked });
  const profile = Array.from(bytesOf(site.profile), (value) => value * site.radius / 255);
  $("profile").hidden = !profile.some(Boolean);
  if (!$("profile").hidden) drawProfile(site, profile);
}

function armRow(arm, number) {
  const { link, leadsTo } = arm;
  const way = link && textButton(`${Math.round(link.length)} m →`, () => select(leadsTo), `To ${leadsTo.id}: ${describeLink(link)}`);
  return element("tr", {},
    cell("", number),
    cell("number", `${(Math.round(10 * arm.bearing) % 3600 / 10).toFixed(1)}°`),
    cell("number", `${arm.length.toFixed(1)} m`),
    cell("number", `${arm.width.toFixed(1)} m`),
    cell("", ...meter(arm.confidence)),
    ...(links.length ? [cell("", way || "")] : []),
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

$("locate").onclick = () => showOnMap(boxOf([[selected.x, selected.y]], 3 * selected.radius));
$("show-arms").onchange = showDetail;
document.addEventListener("selection", showDetail);
