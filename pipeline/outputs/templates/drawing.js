// What the map and the pictures share.

const BLUE = "#0b62c4";
const ORANGE = "#e8590c";
const YELLOW = "#ffd43b";
const INK = "#1d232b";
const PALE_OUTLINE = "rgb(255 255 255 / .85)";
const DARK_OUTLINE = "rgb(20 23 28 / .75)";
const LABEL_FONT = "600 12px system-ui, sans-serif";

// A cleared canvas, drawn on in CSS pixels, about the place (x, y) at `scale` pixels a metre.
function openView(canvas, aim, { width, height } = { width: canvas.clientWidth, height: canvas.clientHeight }) {
  const { x, y, scale } = aim;
  Object.assign(canvas, { width: width * devicePixelRatio, height: height * devicePixelRatio });
  const pen = canvas.getContext("2d");
  pen.scale(devicePixelRatio, devicePixelRatio);
  Object.assign(pen, { lineCap: "round", lineJoin: "round", textBaseline: "middle" });
  const [across, up] = [width / 2 / scale, height / 2 / scale];
  const toScreen = (east, north) => [width / 2 + (east - x) * scale, height / 2 - (north - y) * scale];
  return { pen, aim, width, height, scale, toScreen, box: [x - across, y - up, x + across, y + up] };
}

// Draws the lidar and then calls `overlay`, again as patches become ready. A newer call replaces it.
function drawScene(canvas, aim, patches, overlay) {
  canvas.scene = () => {
    const view = openView(canvas, aim());
    if (!view.width) return;
    const missing = drawPatches(view, patches);
    overlay(view);
    canvas.setAttribute("aria-busy", missing.length > 0);
    if (!missing.length || canvas.isUnpacking) return;
    canvas.isUnpacking = true;
    unpackSome(missing, view).then(() => {
      canvas.isUnpacking = false;
      canvas.scene();
    });
  };
  canvas.scene();
}

const aimAt = (canvas, [west, south, east, north]) => ({
  x: (west + east) / 2,
  y: (south + north) / 2,
  scale: Math.min(canvas.clientWidth / (east - west), canvas.clientHeight / (north - south)),
});

function strokeOutlined(pen, color, width, outline = PALE_OUTLINE, dashes = []) {
  pen.setLineDash(dashes);
  if (outline) Object.assign(pen, { strokeStyle: outline, lineWidth: width + 2 }).stroke();
  Object.assign(pen, { strokeStyle: color, lineWidth: width }).stroke();
  pen.setLineDash([]);
}

function drawLines({ pen, box, toScreen }, lines, ...style) {
  pen.beginPath();
  for (const line of lines) {
    if (overlap(line.box, box)) line.path.forEach(([x, y], i) => pen[i ? "lineTo" : "moveTo"](...toScreen(x, y)));
  }
  strokeOutlined(pen, ...style);
}

function drawRing(pen, [x, y], radius, ...style) {
  pen.beginPath();
  pen.arc(x, y, radius, 0, 2 * Math.PI);
  strokeOutlined(pen, ...style);
}

function drawKnob(pen, [x, y], radius, color, outline = DARK_OUTLINE, text = "", textColor = INK) {
  pen.beginPath();
  pen.arc(x, y, radius, 0, 2 * Math.PI);
  Object.assign(pen, { fillStyle: color, strokeStyle: outline, lineWidth: 1.2 }).fill();
  if (outline) pen.stroke();
  if (text === "") return;
  Object.assign(pen, { font: "700 11px system-ui, sans-serif", textAlign: "center", fillStyle: textColor });
  pen.fillText(text, x, y + 0.5, 2 * radius - 2);
}

function writeOutlined(pen, text, x, y, textAlign = "left") {
  Object.assign(pen, { font: LABEL_FONT, textAlign, lineWidth: 4, strokeStyle: "#fff", fillStyle: INK });
  pen.strokeText(text, x, y);
  pen.fillText(text, x, y);
}

function drawScaleBar({ pen, scale, width, height }) {
  const most = Math.min(100, width / 3);
  const power = 10 ** Math.floor(Math.log10(most / scale));
  const metres = power * [5, 2, 1].find((step) => step * power * scale <= most + 0.001);
  pen.beginPath();
  pen.moveTo(12, height - 12);
  pen.lineTo(12 + metres * scale, height - 12);
  strokeOutlined(pen, INK, 2, "#fff");
  writeOutlined(pen, metres < 1000 ? `${+metres.toPrecision(1)} m` : `${metres / 1000} km`, 12, height - 24);
}

addEventListener("resize", () => document.querySelectorAll("canvas").forEach((canvas) => canvas.scene?.()));
