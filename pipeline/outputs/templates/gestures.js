// Moving the map, and picking from it, by mouse, touch and keyboard.

const KEY_STEP = 60;  // pixels
const pointers = new Map();
let dragged = 0;

const placeAt = ([left, top]) => [camera.x + (left - map.clientWidth / 2) / camera.scale, camera.y - (top - map.clientHeight / 2) / camera.scale];
const spot = (event) => [event.offsetX, event.offsetY];
const pan = (right, down) => moveCamera({ x: camera.x + right / camera.scale, y: camera.y - down / camera.scale });

function zoom(factor, [x, y] = [camera.x, camera.y]) {
  const widest = Math.min(1, aimAt(map, whole).scale) / 8;
  const scale = Math.min(MAX_SCALE, Math.max(widest, camera.scale * factor));
  const kept = camera.scale / scale;
  moveCamera({ x: x + (camera.x - x) * kept, y: y + (camera.y - y) * kept, scale });
}

function distanceToLine({ path }, [x, y]) {
  return path.slice(1).reduce((least, [endX, endY], i) => {
    const [alongX, alongY, offX, offY] = [endX - path[i][0], endY - path[i][1], x - path[i][0], y - path[i][1]];
    const part = Math.max(0, Math.min(1, (offX * alongX + offY * alongY) / (alongX ** 2 + alongY ** 2) || 0));
    return Math.min(least, Math.hypot(offX - part * alongX, offY - part * alongY));
  }, Infinity);
}

function nearest(things, distanceTo, pixels) {
  let [found, least] = [null, pixels / camera.scale];
  for (const thing of things) {
    const distance = distanceTo(thing);
    if (distance < least) [found, least] = [thing, distance];
  }
  return found;
}

function thingAt(place, pixels) {
  const distanceTo = ({ x, y }) => Math.hypot(x - place[0], y - place[1]);
  const about = boxOf([place], pixels / camera.scale);
  return nearest(changes.filter(({ onGround }) => onGround), distanceTo, 11)
    ?? nearest(sites, distanceTo, pixels)
    ?? nearest(links.filter(({ box }) => overlap(box, about)), (link) => distanceToLine(link, place), pixels / 2);
}

function pointAt(thing) {
  if (thing === pointedAt) return;
  pointedAt = thing;
  map.style.cursor = thing ? "pointer" : "";
  const text = !thing ? "" : thing.what ? `${thing.number}. ${sentence(thing.what)}`
    : thing.arms ? `${thing.id}: ${thing.kind}, ${verdict(thing)}` : `Link ${thing.id}: ${describeLink(thing)}`;
  $("pointed-at").textContent = text;
  redrawMap();
}

function pick(thing) {
  pointAt(thing);
  if (thing?.arms) select(thing, { follow: false });
  else if (thing?.what) showChange(thing);
}

// The middle of the fingers, and how far apart they are.
function grip() {
  const [a, b = a] = pointers.values();
  return { middle: [(a[0] + b[0]) / 2, (a[1] + b[1]) / 2], span: Math.hypot(a[0] - b[0], a[1] - b[1]) };
}

map.onpointerdown = (event) => {
  if (event.button) return;
  dragged = pointers.size ? Infinity : 0;
  pointers.set(event.pointerId, spot(event));
  map.setPointerCapture(event.pointerId);
};
map.onpointermove = (event) => {
  if (!pointers.has(event.pointerId)) return pointAt(thingAt(placeAt(spot(event)), 14));
  const before = grip();
  pointers.set(event.pointerId, spot(event));
  const after = grip();
  const [right, down] = before.middle.map((value, i) => value - after.middle[i]);
  dragged += Math.hypot(right, down);
  if (right || down) pan(right, down);
  if (before.span && after.span) zoom(after.span / before.span, placeAt(after.middle));
};
map.onpointerup = map.onpointercancel = (event) => pointers.delete(event.pointerId);
map.onpointerleave = (event) => event.pointerType === "mouse" && pointAt(null);
map.onclick = (event) => {
  if (dragged < 8) pick(thingAt(placeAt(spot(event)), event.pointerType === "touch" ? 24 : 14));
};
map.ondblclick = (event) => zoom(2, placeAt(spot(event)));
// The plain wheel scrolls the page until the map has the focus. A pinch arrives with Ctrl held.
map.addEventListener("wheel", (event) => {
  if (!event.ctrlKey && !event.metaKey && document.activeElement !== map) return;
  event.preventDefault();
  zoom(Math.exp(-Math.max(-40, Math.min(40, event.deltaY)) / 100), placeAt(spot(event)));
}, { passive: false });

const MAP_KEYS = {
  ArrowLeft: () => pan(-KEY_STEP, 0),
  ArrowRight: () => pan(KEY_STEP, 0),
  ArrowUp: () => pan(0, -KEY_STEP),
  ArrowDown: () => pan(0, KEY_STEP),
  "+": () => zoom(2),
  "=": () => zoom(2),
  "-": () => zoom(0.5),
  0: frameAll,
  Home: frameAll,
  n: () => step(1),
  p: () => step(-1),
  Enter: () => pick(thingAt([camera.x, camera.y], KEY_STEP) ?? thingAt([camera.x, camera.y], map.clientWidth)),
};
map.onkeydown = (event) => {
  if (!MAP_KEYS[event.key] || event.ctrlKey || event.metaKey || event.altKey) return;
  event.preventDefault();
  MAP_KEYS[event.key]();
};
$("zoom-in").onclick = () => zoom(2);
$("zoom-out").onclick = () => zoom(0.5);
$("zoom-all").onclick = frameAll;
