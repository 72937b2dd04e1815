// One site from above: its points, the disc that was searched, and its arms.

const ARM_COLOR = "#ffd43b";
const ARM_OUTLINE = "rgb(20 23 28 / .75)";

function drawPlan(canvas, site, picture, { arms = true, labels = true } = {}) {
  const [pen, size] = prepare(canvas);
  const frame = picture ?? { x: site.x, y: site.y, halfWidth: site.radius * 1.2 };
  const scale = size / 2 / frame.halfWidth;
  const x = size / 2 + (site.x - frame.x) * data.unit * scale;
  const y = size / 2 - (site.y - frame.y) * data.unit * scale;
  Object.assign(pen, { fillStyle: "#cfdde8", imageSmoothingQuality: "high" }).fillRect(0, 0, size, size);
  if (picture) pen.drawImage(picture.image, 0, 0, size, size);
  if (arms) {
    pen.save();
    pen.translate(x, y);
    drawDisc(pen, site.radius * scale);
    for (const arm of site.arms) drawArm(pen, arm, scale, labels);
    drawKnob(pen, 0, 0, labels ? 4.5 : 3, "#fff");
    if (labels) site.arms.forEach((arm, number) => drawArmNumber(pen, arm, number, scale));
    pen.restore();
  }
  if (!picture) writeOutlined(pen, site.status === "no_data" ? "No points here" : "No picture", size / 2, 16, "center");
  if (!labels || !size) return;
  drawScaleBar(pen, scale, size);
  writeOutlined(pen, "N ↑", size - 10, 16, "right");
}

function drawDisc(pen, radius) {
  pen.beginPath();
  pen.arc(0, 0, radius, 0, 2 * Math.PI);
  Object.assign(pen, { strokeStyle: "rgb(20 23 28 / .45)", lineWidth: 1 }).stroke();
  pen.setLineDash([3, 5]);
  Object.assign(pen, { strokeStyle: "#fff" }).stroke();
  pen.setLineDash([]);
}

function drawArm(pen, arm, scale, withWidth) {
  const [length, width] = [arm.length * scale, arm.width * scale];
  pen.save();
  pen.rotate(arm.bearing * Math.PI / 180);
  if (withWidth) {
    Object.assign(pen, { fillStyle: "rgb(255 212 59 / .1)", strokeStyle: "rgb(255 212 59 / .75)", lineWidth: 1 });
    pen.fillRect(-width / 2, -length, width, length);
    pen.strokeRect(-width / 2, -length, width, length);
  }
  pen.beginPath();
  pen.moveTo(0, 0);
  pen.lineTo(0, -length);
  pen.setLineDash(arm.confidence < data.lowConfidence ? [5, 7] : []);
  strokeOutlined(pen, ARM_COLOR, withWidth ? 2.5 : 2, ARM_OUTLINE);
  pen.restore();
}

function drawKnob(pen, x, y, radius, color) {
  pen.beginPath();
  pen.arc(x, y, radius, 0, 2 * Math.PI);
  Object.assign(pen, { fillStyle: color, strokeStyle: ARM_OUTLINE, lineWidth: 1.2 }).fill();
  pen.stroke();
}

function drawArmNumber(pen, arm, number, scale) {
  const [east, north] = heading(arm).map((part) => part * arm.length * scale);
  drawKnob(pen, east, -north, 9, ARM_COLOR);
  Object.assign(pen, { font: "700 11px system-ui, sans-serif", textAlign: "center", fillStyle: "#1d232b" });
  pen.fillText(number, east, 0.5 - north);
}
