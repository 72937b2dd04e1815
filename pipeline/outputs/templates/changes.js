// What changed since an earlier survey, or differs from a user's map, and what could not be compared.

const FIRST_CARDS = 6;
const MORE_CARDS = 24;
const MAX_ROWS = 1000;
const TILE_EVENTS = { suspect: "doubt", removed: "doubt", added: "ok", changed: "" };
const onGround = changes.filter((change) => change.onGround);
const earlierLines = (compared?.lines ?? []).map(unflatten);
const sheet = { changes: onGround, shown: 0 };
const sentence = (text) => text[0].toUpperCase() + text.slice(1);

function locateChange(change) {
  const site = siteNamed.get(change.site);
  if (site) select(site, { follow: false });
  showOnMap(boxOf(change.box ? corners(change) : [[change.x, change.y], ...change.line.path], 40));
}

// A band about the change, so that the ground under it stays in view.
function outlineChange(view, change) {
  const band = openView(element("canvas", {}), view.aim, view);
  const line = change.path ? change.line : lineOf([[change.x, change.y], [change.x + 0.01, change.y]]);
  const width = Math.max(14, (change.path ? 20 : 50) * view.scale);
  for (const [color, extra, mode] of [["#fff", 7], [change.color, 5], ["#fff", 1], ["#000", 0, "destination-out"]]) {
    band.pen.globalCompositeOperation = mode ?? "source-over";
    drawLines(band, [line], color, width + extra, null);
  }
  view.pen.drawImage(band.pen.canvas, 0, 0, view.width, view.height);
}

function drawChange(canvas, change, isBefore) {
  const own = isBefore && !compared.isMap ? change.before : change.after;
  const lacksPicture = !own && isBefore && !compared.isMap;
  const patches = own ? [readPatch(own)] : lacksPicture ? [] : mapPatches;
  drawScene(canvas, () => aimAt(canvas, change.box), patches, (view) => {
    if ($("show-lines").checked || lacksPicture) drawLines(view, isBefore ? earlierLines : links, BLUE, 2);
    outlineChange(view, change);
    const bearing = isBefore ? change.previous_bearing : change.bearing;
    if (bearing !== undefined && !change.path) {
      const along = (metres) => heading({ bearing }).map((part, i) => [change.x, change.y][i] + metres * part);
      drawLines(view, [lineOf([along(17), along(33)])], change.color, 3);
    }
    if (lacksPicture) writeOutlined(view.pen, "No earlier picture", view.width / 2, 16, "center");
    if (isBefore) drawScaleBar(view);
  });
}

function changeCard(change) {
  const panes = (compared.isMap ? ["Your map", "Found"] : ["Before", "After"]).map((caption) =>
    element("figure", {}, element("canvas", { role: "img", ariaLabel: `${caption}: ${change.what}` }), element("figcaption", {}, caption)));
  const number = element("span", { className: "knob" }, change.number);
  number.style.background = change.color;
  const names = [change.map_ids && `map: ${change.map_ids.join(", ")}`, change.site && `${change.subject === "link" ? "near" : "at"} ${change.site}`];
  return element("article", { className: "card change", id: `change-${change.number}`, tabIndex: -1 },
    element("h3", {}, number, sentence(change.what), change.length ? `, ${Math.round(change.length)} m` : ""),
    element("div", { className: "pair" }, ...panes),
    element("p", { className: "facts" },
      element("span", {}, ...(change.confidence === undefined ? [] : ["Confidence ", ...meter(change.confidence)])),
      textButton("Show on the map", () => locateChange(change))),
    element("p", { className: "muted names" }, [coordinates(change), ...names].filter(Boolean).join(" · ")),
  );
}

function drawCard(card, change) {
  card.querySelectorAll("canvas").forEach((canvas, side) => drawChange(canvas, change, side === 0));
}

function showCards(count) {
  const added = sheet.changes.slice(sheet.shown, count);
  const cards = added.map(changeCard);
  $("change-cards").append(...cards);
  cards.forEach((card, i) => drawCard(card, added[i]));
  sheet.shown += added.length;
  const left = sheet.changes.length - sheet.shown;
  const words = left > MORE_CARDS ? `${MORE_CARDS} more, of ${left.toLocaleString("en")}` : `${left} more`;
  Object.assign($("more-changes"), { hidden: !left, textContent: `Show ${words}` });
  return cards;
}

function startSheet(listed) {
  Object.assign(sheet, { changes: listed, shown: 0 });
  $("change-cards").replaceChildren();
  showCards(FIRST_CARDS);
}

function showChange(change) {
  if (!$(`change-${change.number}`)) {
    $("change-cards").append(changeCard(change));
    drawCard($("change-cards").lastChild, change);
    sheet.changes = sheet.changes.filter((other) => other !== change);
    showCards(sheet.shown);
  }
  $(`change-${change.number}`).focus();
}

// A table under the changes, and the words that lead to it from the top of the page.
function addTable(id, summary, items, cellsOf) {
  if (!items.length) return [];
  $(id).hidden = false;
  const rows = items.slice(0, MAX_ROWS).map((item) => element("tr", {}, ...cellsOf(item)));
  if (items.length > MAX_ROWS) rows.push(element("tr", {}, cell("muted", `and ${(items.length - MAX_ROWS).toLocaleString("en")} more`)));
  $(id).querySelector("tbody").append(...rows);
  return [" ", element("a", { href: `#${id}` }, sentence(summary)), "."];
}

function tally(names) {
  const counts = new Map();
  for (const name of names) counts.set(name, (counts.get(name) ?? 0) + 1);
  return [...counts];
}

// The page's title, and the sentence under it.
function headline() {
  const { against, isMap, notCompared } = compared;
  const [noun, since] = isMap ? ["difference", "from"] : ["change", "since"];
  if (onGround.length) return [`${counted(onGround.length, noun)} ${isMap ? "from the map" : "on the ground"}`, `Compared with ${against}${onGround.length > 1 ? ", surest first" : ""}.`];
  if (notCompared.length) return [`No ${noun} found, but not all could be compared`, `Elsewhere there is no ${noun} ${since} ${against}.`];
  if (changes.some(({ change }) => change.endsWith("covered"))) return ["No changes on the ground, but the survey's extent changed", `Where both surveys have points, nothing has changed since ${against}.`];
  return isMap ? ["No differences from the map", `The lidar agrees with ${against}.`] : ["No changes on the ground", `Nothing has changed on the ground since ${against}.`];
}

// The changes take the top of the page, and what stood there moves down to the map.
function leadWithChanges() {
  const [title, lead] = ["h1", ".lead"].map((selector) => document.querySelector(selector));
  if (compared.against === null) return lead.append(" There is no earlier run to compare with.");
  $("changes").after(element("h2", {}, title.textContent), element("p", { id: "summary", className: "muted" }, ...lead.childNodes));
  [title.textContent, lead.textContent] = headline();
}

function showComparison() {
  const offGround = changes.filter((change) => !change.onGround);
  const tiles = Object.keys(TILE_EVENTS).flatMap((event) => compared.tiles[event].map(([name, why]) => ({ event, name, why })));
  const [extent, edits] = [true, false].map((wanted) => offGround.filter(({ change }) => change.endsWith("covered") === wanted));
  const summarize = (listed, noun) => tally(listed).map(([word, count]) => `${counted(count, noun)} ${word}`).join(", ");
  const placed = (change) => [cell("wraps", sentence(change.what)), cell("name", textButton(extent.includes(change) ? coordinates(change) : change.site, () => locateChange(change)))];
  $("changes").hidden = false;
  leadWithChanges();
  document.querySelector(".lead").append(
    ...addTable("not-compared", `${counted(compared.notCompared.length, "item")} could not be compared`, compared.notCompared, ([what, why, x, y]) =>
      [cell("name", x === null ? what : textButton(what, () => showOnMap(boxOf([[x * data.unit, y * data.unit]], 150))), element("div", { className: "muted" }, why))]),
    ...addTable("tiles", summarize(tiles.map(({ event }) => event), "tile"), tiles, ({ event, name, why }) =>
      [cell("", element("span", { className: `badge ${TILE_EVENTS[event]}` }, event)), cell("wraps", name, element("div", { className: "muted" }, why))]),
    ...addTable("extent", summarize(extent.map(({ change }) => change), "area"), extent, placed),
    ...addTable("edits", summarize(edits.map(({ change }) => change), "site"), edits, placed),
  );
  $("changes").prepend(...compared.notes.map((note) => element("p", { className: "notice" }, note)));
  $("change-tools").hidden = $("change-key").hidden = !onGround.length;
  const words = ["not on your map", "not in the lidar", "misplaced"];
  if (compared.isMap) [...$("change-key").children].forEach((entry, i) => entry.lastChild.replaceWith(words[i]));
  const kinds = tally(onGround.map(({ change }) => change));
  $("change-kind").hidden = kinds.length < 2;
  $("change-kind").append(...kinds.map(([kind, count]) => new Option(`${kind} (${count.toLocaleString("en")})`, kind)));
  $("change-kind").onchange = ({ target }) => startSheet(onGround.filter(({ change }) => !target.value || change === target.value));
  $("show-lines").checked = compared.isMap;
  $("show-lines").onchange = () => $("change-cards").querySelectorAll("canvas").forEach((canvas) => canvas.scene());
  $("more-changes").onclick = () => showCards(sheet.shown + MORE_CARDS)[0].focus({ preventScroll: true });
  startSheet(onGround);
}

if (compared) showComparison();
