// The map: the lidar from above, with every link, site and change.

const map = $("map");
const camera = { x: 0, y: 0, scale: 1, showsAll: true };  // its middle, and pixels a metre
const MAX_LABELS = 40;
const MAX_NUMBERED_CHANGES = 99;
const SHORT_NAME = 10;
const MAX_SCALE = 20;
const streets = {
  sure: links.filter((link) => !link.bridge && !isWeak(link)),
  weak: links.filter((link) => !link.bridge && isWeak(link)),
  bridges: links.filter((link) => link.bridge),
};
let matches = new Set(sites);
let pointedAt = null;  // a site, a link or a change
let isDrawPending = false;

const corners = ({ box }) => [box.slice(0, 2), box.slice(2)];
const spanOf = ([west, south, east, north]) => Math.max(east - west, north - south);
const whole = frameOfAll();

// A site far off the survey, or a stray point, would shrink everything else to a dot.
function frameOfAll() {
  const covered = sites.filter((site) => site.status !== "no_data");
  const places = [...(covered.length ? covered : sites), ...changes].map(({ x, y }) => [x, y]).concat(links.flatMap(corners));
  const reach = data.pictureReach * (sites[0]?.radius ?? 30);
  const isFramed = data.survey && (!places.length || spanOf(data.survey) < 8 * spanOf(boxOf(places, reach)));
  if (isFramed) places.push(...corners({ box: data.survey }));
  return boxOf(places.length ? places : [[0, 0]], Math.max(isFramed ? 0 : reach, 0.03 * spanOf(boxOf(places))));
}

function moveCamera(to) {
  Object.assign(camera, { showsAll: false }, to);
  if (!isDrawPending) requestAnimationFrame(drawMap);
  isDrawPending = true;
}

const redrawMap = () => moveCamera({ showsAll: camera.showsAll });
const frameAll = () => moveCamera({ ...aimAt(map, whole), showsAll: true });

function showOnMap(box) {
  moveCamera(aimAt(map, box));
  map.scrollIntoView({ block: "nearest" });
}

function drawMap() {
  isDrawPending = false;
  const aim = () => Object.assign(camera, camera.showsAll ? aimAt(map, whole) : {});
  drawScene(map, aim, mapPatches, (view) => {
    if ($("show-network").checked) drawNetwork(view);
    drawScaleBar(view);
    if (map.matches(":focus-visible")) drawSight(view);
  });
}

function drawNetwork(view) {
  const { pen, width, height, scale, toScreen } = view;
  // A veil, thicker from afar, lets the lines stand out from the speckle.
  Object.assign(pen, { fillStyle: `rgb(255 255 255 / ${scale > 1 ? 0.1 : 0.28})`, globalCompositeOperation: "source-atop" });
  pen.fillRect(0, 0, width, height);
  pen.globalCompositeOperation = "source-over";
  const thickness = Math.min(2.5, Math.max(0.7, 2.6 * Math.sqrt(scale)));
  const outline = thickness > 1.5 ? PALE_OUTLINE : null;
  drawLines(view, streets.sure, BLUE, thickness, outline);
  drawLines(view, streets.weak, BLUE, thickness, outline, outline ? [3, 6] : []);
  drawLines(view, streets.bridges, "#fff", thickness, "#16213e");
  if (links.includes(pointedAt)) drawLines(view, [pointedAt], YELLOW, 3, DARK_OUTLINE);
  const marks = sites.map((site) => ({ site, at: toScreen(site.x, site.y) }))
    .filter(({ site, at: [x, y] }) => Math.max(-x, x - width, -y, y - height) < site.radius * scale);
  const dot = Math.min(4, Math.max(1, Math.sqrt(width * height / marks.length) / 11));
  const lit = marks.filter(({ site }) => matches.has(site));
  drawSites(view, marks.filter(({ site }) => !matches.has(site)), "rgb(110 118 130 / .5)", dot);
  // From afar, the links alone show a network best.
  if (dot > 1.5 || !links.length || matches.size < sites.length) drawSites(view, lit.filter(({ site }) => !site.doubt), BLUE, dot);
  drawSites(view, lit.filter(({ site }) => site.doubt), ORANGE, Math.max(2, dot));
  drawChanges(view);
  if (selected) drawRing(pen, toScreen(selected.x, selected.y), Math.max(9, selected.radius * scale), YELLOW, 2.5, DARK_OUTLINE);
  const first = marks.filter(({ site }) => site === pointedAt || site === selected);
  // Long names would hide the map, so they wait until it is zoomed in.
  const hasRoom = ({ site }) => site.id.length <= SHORT_NAME || site.radius * scale > 4 * site.id.length;
  drawLabels(view, [...first, ...(lit.length <= MAX_LABELS ? lit.filter(hasRoom) : [])]);
}

function drawSites({ pen, scale }, marks, color, dot) {
  pen.beginPath();
  // In a network, the links show the arms.
  for (const { site, at: [x, y] } of links.length ? [] : marks) {
    if (site.radius * scale < 7) continue;
    for (const arm of site.arms) {
      const [east, north] = heading(arm).map((part) => part * arm.length * scale);
      pen.moveTo(x, y);
      pen.lineTo(x + east, y - north);
    }
  }
  strokeOutlined(pen, color, Math.min(2.5, dot));
  for (const { site, at } of marks) {
    const size = links.length && site.count === 1 ? 0.7 : site.kind === "roundabout" ? 1.7 : 1;
    drawKnob(pen, at, size * dot, color, dot > 2.5 ? "#fff" : null);
    if (size > 1) drawKnob(pen, at, 0.7 * dot, "#fff", null);
  }
}

function drawChanges(view) {
  drawLines(view, changes.filter(({ onGround }) => !onGround).map(({ line }) => line), INK, 1.5, PALE_OUTLINE, [6, 6]);
  const onGround = changes.filter(({ onGround }) => onGround).reverse();
  for (const [kind, color] of Object.entries(data.changeColors)) {
    drawLines(view, onGround.filter(({ change }) => change === kind).map(({ line }) => line), color, 3.5);
  }
  for (const { x, y, number, color } of onGround) {
    const isNumbered = number <= MAX_NUMBERED_CHANGES || view.scale > 0.5;
    drawKnob(view.pen, view.toScreen(x, y), isNumbered ? 10 : 4, color, "#fff", isNumbered ? number : "", "#fff");
  }
}

function drawLabels({ pen, width, height }, marks) {
  const taken = [];
  pen.font = LABEL_FONT;
  for (const { site, at: [x, y] } of marks) {
    if (x < 0 || x > width || y < 0 || y > height) continue;
    const text = site.id.length > 40 ? `${site.id.slice(0, 39)}…` : site.id;
    const length = pen.measureText(text).width + 6;
    const left = Math.max(2, Math.min(x + 8, width - length));
    const box = { left, right: left + length, y: y < 26 ? y + 16 : y - 15 };
    if (taken.some((other) => other.left < box.right && box.left < other.right && Math.abs(other.y - box.y) < 15)) continue;
    taken.push(box);
    writeOutlined(pen, text, box.left, box.y);
  }
}

// Where Enter picks.
function drawSight({ pen, width, height }) {
  pen.beginPath();
  for (const [across, up] of [[1, 0], [0, 1], [-1, 0], [0, -1]]) {
    pen.moveTo(width / 2 + 5 * across, height / 2 + 5 * up);
    pen.lineTo(width / 2 + 14 * across, height / 2 + 14 * up);
  }
  strokeOutlined(pen, INK, 1.5);
}

$("show-network").onchange = map.onfocus = map.onblur = redrawMap;
document.addEventListener("selection", ({ detail }) => {
  if (selected && detail.follow && !camera.showsAll) moveCamera({ x: selected.x, y: selected.y });
  else redrawMap();
});
frameAll();
