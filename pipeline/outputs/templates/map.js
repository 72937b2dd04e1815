// The overview: the lidar from above, with every link, site and arm.

const map = $("map");
const view = { x: 0, y: 0, scale: 1 };  // its middle, and pixels to a unit of the CRS
const MAX_LABELS = 60;
const SHORT_NAME = 10;
let backdrop = null;
let matches = new Set(sites);
let hovered = null;
let isDrawPending = false;

function backdropColor(code) {
  if (code === 0) return [0, 0, 0, 0];
  if (code < 128) return blend([128, 133, 143], [255, 254, 250], code / 127);
  return blend([122, 108, 86], [232, 220, 192], (code - 128) / 127);
}

function extentOf(places) {
  const box = [Infinity, Infinity, -Infinity, -Infinity];
  for (const { x, y, radius } of places) {
    const reach = radius / data.unit;
    box.splice(0, 4, Math.min(box[0], x - reach), Math.min(box[1], y - reach), Math.max(box[2], x + reach), Math.max(box[3], y + reach));
  }
  return box;
}

function frame([west, south, east, north]) {
  const scale = 0.94 * Math.min(map.clientWidth / (east - west), map.clientHeight / (north - south));
  if (scale > 0 && scale < Infinity) Object.assign(view, { x: (west + east) / 2, y: (south + north) / 2, scale });
  redrawMap();
}

// A site far off the survey would shrink everything else to a dot.
const frameAll = () => frame(data.overview?.bounds ?? extentOf(sites));
const frameAbout = (x, y, radius) => frame(extentOf([{ x, y, radius: 3 * radius }]));

function redrawMap() {
  if (!isDrawPending) requestAnimationFrame(drawMap);
  isDrawPending = true;
}

function drawMap() {
  isDrawPending = false;
  const [pen, width, height] = prepare(map);
  const toScreen = (x, y) => [width / 2 + (x - view.x) * view.scale, height / 2 - (y - view.y) * view.scale];
  const isNear = ([x, y], margin) => x > -margin && x < width + margin && y > -margin && y < height + margin;
  const pixelsAMetre = view.scale / data.unit;
  if (backdrop) {
    const [west, south, east, north] = data.overview.bounds;
    pen.imageSmoothingQuality = "high";
    pen.drawImage(backdrop, ...toScreen(west, north), (east - west) * view.scale, (north - south) * view.scale);
  }
  const shown = sites.filter((site) => isNear(toScreen(site.x, site.y), site.radius * pixelsAMetre));
  drawLinks(pen, toScreen, shown.length);
  const marks = shown.map((site) => ({ site, at: toScreen(site.x, site.y) }));
  const dot = Math.min(4, Math.max(1.2, Math.sqrt(width * height / marks.length) / 9));
  drawSites(pen, marks.filter(({ site }) => !matches.has(site)), "rgb(110 118 130 / .5)", pixelsAMetre, dot);
  const lit = marks.filter(({ site }) => matches.has(site));
  drawSites(pen, lit.filter(({ site }) => !site.doubt), "#0b62c4", pixelsAMetre, dot);
  drawSites(pen, lit.filter(({ site }) => site.doubt), "#e8590c", pixelsAMetre, dot);
  if (selected) {
    pen.beginPath();
    pen.arc(...toScreen(selected.x, selected.y), Math.max(9, selected.radius * pixelsAMetre), 0, 2 * Math.PI);
    strokeOutlined(pen, ARM_COLOR, 2.5, ARM_OUTLINE);
  }
  const first = marks.filter(({ site }) => site === hovered || site === selected);
  // Long names would hide the map, so they wait until it is zoomed in.
  const hasRoom = ({ site }) => site.id.length <= SHORT_NAME || site.radius * pixelsAMetre > 4 * site.id.length;
  drawLabels(pen, [...first, ...(lit.length <= MAX_LABELS ? lit.filter(hasRoom) : [])]);
  drawScaleBar(pen, pixelsAMetre, height);
}

function drawLinks(pen, toScreen, crowd) {
  pen.beginPath();
  for (const [, , , , , path] of data.links) {
    for (let i = 0; i < path.length; i += 2) pen[i ? "lineTo" : "moveTo"](...toScreen(path[i], path[i + 1]));
  }
  Object.assign(pen, { strokeStyle: "rgb(11 98 196 / .7)", lineWidth: crowd > 500 ? 0.7 : 2 }).stroke();
}

function drawSites(pen, marks, color, pixelsAMetre, dot) {
  pen.beginPath();
  for (const { site, at: [x, y] } of marks) {
    if (site.radius * pixelsAMetre < 7) continue;
    for (const arm of site.arms) {
      const [east, north] = heading(arm).map((part) => part * arm.length * pixelsAMetre);
      pen.moveTo(x, y);
      pen.lineTo(x + east, y - north);
    }
  }
  strokeOutlined(pen, color, Math.min(2.5, dot), "rgb(255 255 255 / .85)");
  Object.assign(pen, { fillStyle: color, strokeStyle: "#fff", lineWidth: 1 });
  for (const { at } of marks) {
    pen.beginPath();
    pen.arc(...at, dot, 0, 2 * Math.PI);
    pen.fill();
    if (dot > 3) pen.stroke();
  }
}

function drawLabels(pen, marks) {
  const taken = [];
  pen.font = LABEL_FONT;
  for (const { site, at: [x, y] } of marks) {
    const text = site.id.length > 24 ? `${site.id.slice(0, 23)}…` : site.id;
    const box = { left: x + 8, right: x + 14 + pen.measureText(text).width, y: y - 11 };
    if (taken.some((other) => other.left < box.right && box.left < other.right && Math.abs(other.y - box.y) < 15)) continue;
    taken.push(box);
    writeOutlined(pen, text, box.left, box.y);
  }
}

function placeUnder(event) {
  return [view.x + (event.offsetX - map.clientWidth / 2) / view.scale, view.y - (event.offsetY - map.clientHeight / 2) / view.scale];
}

function siteUnder(event) {
  const [x, y] = placeUnder(event);
  let [nearest, least] = [null, 16 / view.scale];
  for (const site of sites) {
    const distance = Math.hypot(site.x - x, site.y - y);
    if (distance < least) [nearest, least] = [site, distance];
  }
  return nearest;
}

function zoom(factor, [x, y] = [view.x, view.y]) {
  const scale = Math.min(40 * data.unit, Math.max(1e-5, view.scale * factor));
  const kept = view.scale / scale;
  Object.assign(view, { x: x + (view.x - x) * kept, y: y + (view.y - y) * kept, scale });
  redrawMap();
}

let dragged = 0;
map.onpointerdown = (event) => {
  dragged = 0;
  map.setPointerCapture(event.pointerId);
};
map.onpointermove = (event) => {
  if (event.buttons) {
    dragged += Math.abs(event.movementX) + Math.abs(event.movementY);
    view.x -= event.movementX / view.scale;
    view.y += event.movementY / view.scale;
  } else {
    const site = siteUnder(event);
    if (site === hovered) return;
    hovered = site;
    map.style.cursor = site ? "pointer" : "";
  }
  redrawMap();
};
map.onclick = (event) => {
  const site = dragged < 5 && siteUnder(event);
  if (site) select(site);
};
map.ondblclick = (event) => zoom(2, placeUnder(event));
// The plain wheel is left to scroll the page. A pinch arrives with Ctrl held.
map.addEventListener("wheel", (event) => {
  if (!event.ctrlKey && !event.metaKey) return;
  event.preventDefault();
  zoom(Math.exp(-Math.max(-40, Math.min(40, event.deltaY)) / 100), placeUnder(event));
}, { passive: false });
$("zoom-in").onclick = () => zoom(2);
$("zoom-out").onclick = () => zoom(0.5);
$("zoom-all").onclick = frameAll;
document.addEventListener("selection", redrawMap);
new ResizeObserver(redrawMap).observe(map);

frameAll();
if (data.overview) {
  const { pixels, columns, rows } = data.overview;
  backdrop = paint(await inflate(pixels), columns, rows, backdropColor);
  redrawMap();
}
