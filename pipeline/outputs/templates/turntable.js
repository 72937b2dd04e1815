// The cloud and its spokes in three dimensions, turned about the third axis and tilted.

const canvas = document.getElementById("turntable");
const scene = JSON.parse(document.getElementById("scene").textContent);
const view = { turn: -0.5, tilt: 0.45 };

function projector() {
  const [cos, sin, flat, steep] = [Math.cos(view.turn), Math.sin(view.turn), Math.cos(view.tilt), Math.sin(view.tilt)];
  return ([x, y, z]) => [x * cos - y * sin, -(x * sin + y * cos) * steep - z * flat];
}

function stroke(pen, [x, y], strokeStyle, lineWidth, dashes = []) {
  pen.beginPath();
  pen.moveTo(0, 0);
  pen.lineTo(x, y);
  pen.setLineDash(dashes);
  Object.assign(pen, { strokeStyle, lineWidth }).stroke();
  pen.setLineDash([]);
}

function label(pen, text, [x, y], fillStyle, strokeStyle) {
  const beyond = 1 + 12 / Math.max(Math.hypot(x, y), 12);
  Object.assign(pen, { fillStyle, strokeStyle, lineWidth: 3 }).strokeText(text, x * beyond, y * beyond);
  pen.fillText(text, x * beyond, y * beyond);
}

function draw() {
  const [card, muted] = ["--card", "--muted"].map((name) => getComputedStyle(canvas).getPropertyValue(name));
  const pixels = canvas.width = canvas.height = Math.round(canvas.clientWidth * devicePixelRatio);
  const pen = canvas.getContext("2d");
  const project = projector();
  pen.setTransform(pixels / scene.size, 0, 0, pixels / scene.size, pixels / 2, pixels / 2);
  Object.assign(pen, { lineCap: "round", textAlign: "center", textBaseline: "middle", font: "700 13px system-ui, sans-serif" });
  const dot = scene.dots.reduce((count, [, points]) => count + points.length, 0) > 500 ? 1.6 : 4;
  for (const [fillStyle, points] of scene.dots) {
    Object.assign(pen, { fillStyle, globalAlpha: 0.55 });
    for (const [x, y] of points.map(project)) pen.fillRect(x - dot / 2, y - dot / 2, dot, dot);
  }
  pen.globalAlpha = 1;
  for (const [, color, isDashed, tip] of scene.rays) {
    stroke(pen, project(tip), card, 5);
    stroke(pen, project(tip), color, isDashed ? 1.5 : 2.5, isDashed ? [4, 5] : []);
  }
  for (const [name, color, , tip] of scene.rays) label(pen, name, project(tip), color, card);
  pen.translate(48 - scene.size / 2, scene.size / 2 - 48);
  pen.font = "11px system-ui, sans-serif";
  scene.axes.forEach((name, axis) => {
    const end = project([0, 1, 2].map((each) => 24 * (each === axis)));
    stroke(pen, end, muted, 1);
    label(pen, name, end, muted, card);
  });
}

function turn(right, down) {
  view.turn += right / 100;
  view.tilt = Math.max(-Math.PI / 2, Math.min(Math.PI / 2, view.tilt + down / 100));
  draw();
}

canvas.onpointerdown = (event) => canvas.setPointerCapture(event.pointerId);
canvas.onpointermove = (event) => {
  if (event.buttons) turn(event.movementX, event.movementY);
};
canvas.onkeydown = (event) => {
  const by = { ArrowLeft: [-10, 0], ArrowRight: [10, 0], ArrowUp: [0, -10], ArrowDown: [0, 10] }[event.key];
  if (!by) return;
  event.preventDefault();
  turn(...by);
};
new ResizeObserver(draw).observe(canvas);
matchMedia("(prefers-color-scheme: dark)").onchange = draw;
