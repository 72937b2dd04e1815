// The sites, their pictures, and which one is selected. Users' text is only ever set as text.

const $ = (id) => document.getElementById(id);
const data = JSON.parse($("data").textContent);

const sites = data.sites.map(([id, x, y, radius, kind, status, doubt, note, arms], rank) => ({
  id, x, y, radius, kind, status, doubt, note, rank,
  arms: arms.map(([bearing, length, width, confidence]) => ({ bearing, length, width, confidence })),
  count: arms.length,
  firstBearing: arms.length ? arms[0][0] : -1,
  confidence: arms.length ? Math.min(...arms.map((arm) => arm[3])) : -1,
}));
const siteNamed = new Map(sites.map((site) => [site.id, site]));
for (const [source, sourceArm, target, targetArm, metres] of data.links) {
  for (const [from, number, to] of [[source, sourceArm, target], [target, targetArm, source]]) {
    const arm = siteNamed.get(from)?.arms[number];
    if (arm) Object.assign(arm, { leadsTo: siteNamed.get(to), metres });
  }
}

let selected = null;
function select(site) {
  selected = site;
  document.dispatchEvent(new Event("selection"));
}

function element(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

const cell = (className, ...children) => element("td", { className }, ...children);
const badge = (site) => element("span", { className: site.doubt ? "badge doubt" : "badge" }, site.doubt || "ok");
const heading = (arm) => [Math.sin(arm.bearing * Math.PI / 180), Math.cos(arm.bearing * Math.PI / 180)];

function meter(confidence) {
  const bar = element("span", { className: "meter" });
  bar.style.setProperty("--part", `${100 * confidence}%`);
  bar.style.setProperty("--fill", confidence < data.lowConfidence ? "var(--doubt)" : "var(--good)");
  return [bar, confidence.toFixed(2)];
}

async function inflate(base64) {
  const packed = Uint8Array.from(atob(base64), (letter) => letter.charCodeAt(0));
  const stream = new Blob([packed]).stream().pipeThrough(new DecompressionStream("deflate"));
  return new Uint8Array(await new Response(stream).arrayBuffer());
}

const blend = (from, to, part) => [...from.map((value, i) => value + (to[i] - value) * part), 255];

function paint(codes, columns, rows, colorOf) {
  const colors = Uint8ClampedArray.from(Array.from({ length: 256 }, (_, code) => colorOf(code)).flat());
  const palette = new Uint32Array(colors.buffer);
  const pixels = new Uint32Array(columns * rows).map((_, i) => palette[codes[i]]);
  const canvas = element("canvas", { width: columns, height: rows });
  canvas.getContext("2d").putImageData(new ImageData(new Uint8ClampedArray(pixels.buffer), columns), 0, 0);
  return canvas;
}

function pictureColor(code) {
  const { building, cover, shades } = data.codes;
  if (code >= shades) return blend([44, 48, 56], [230, 228, 222], (code - shades) / (255 - shades));
  if (!data.onGround && (code === building || code === cover)) return [230, 214, 180, 255];
  return { [building]: [189, 143, 126, 255], [cover]: [143, 171, 132, 255] }[code] ?? [0, 0, 0, 0];
}

let pictureLines;
async function pictureOf(site) {
  pictureLines ??= $("pictures").textContent.split("\n");
  if (!pictureLines[site.rank]) return null;
  const parts = pictureLines[site.rank].split(" ");
  const bytes = await inflate(parts.pop());
  const [x, y, halfWidth, size] = parts.map(Number);
  const profile = Array.from(bytes.subarray(size * size), (value) => value * halfWidth / 255);
  return { x, y, halfWidth, profile, image: paint(bytes, size, size, pictureColor) };
}

// A drawing context in CSS pixels that is sharp on any screen, and its size.
function prepare(canvas) {
  const { clientWidth: width, clientHeight: height } = canvas;
  Object.assign(canvas, { width: width * devicePixelRatio, height: height * devicePixelRatio });
  const pen = canvas.getContext("2d");
  pen.scale(devicePixelRatio, devicePixelRatio);
  return [Object.assign(pen, { lineCap: "round", lineJoin: "round", textBaseline: "middle" }), width, height];
}

function strokeOutlined(pen, color, width, outline) {
  Object.assign(pen, { strokeStyle: outline, lineWidth: width + 2 }).stroke();
  Object.assign(pen, { strokeStyle: color, lineWidth: width }).stroke();
}

const LABEL_FONT = "600 12px system-ui, sans-serif";
function writeOutlined(pen, text, x, y, textAlign = "left") {
  Object.assign(pen, { font: LABEL_FONT, textAlign, lineWidth: 3, strokeStyle: "#fff", fillStyle: "#1d232b" });
  pen.strokeText(text, x, y);
  pen.fillText(text, x, y);
}

function drawScaleBar(pen, pixelsAMetre, height) {
  const power = 10 ** Math.floor(Math.log10(100 / pixelsAMetre));
  const metres = power * [5, 2, 1].find((step) => step * power * pixelsAMetre <= 100.001);
  pen.beginPath();
  pen.moveTo(12, height - 12);
  pen.lineTo(12 + metres * pixelsAMetre, height - 12);
  strokeOutlined(pen, "#1d232b", 2, "#fff");
  writeOutlined(pen, metres < 1000 ? `${+metres.toPrecision(1)} m` : `${metres / 1000} km`, 12, height - 24);
}
