// One site from above: the lidar, the disc that was searched, and its arms.

function drawPlan(canvas, site, { arms = true, labels = true } = {}) {
  const box = boxOf([[site.x, site.y]], data.pictureReach * site.radius);
  drawScene(canvas, () => aimAt(canvas, box), mapPatches, (view) => {
    const { pen, scale, width } = view;
    if (arms) {
      if (labels) drawLines(view, links, BLUE, 1.5);
      pen.save();
      pen.translate(width / 2, width / 2);
      drawRing(pen, [0, 0], site.radius * scale, "rgb(20 23 28 / .45)", 1, null);
      drawRing(pen, [0, 0], site.radius * scale, "#fff", 1, null, [3, 5]);
      for (const arm of site.arms) drawArm(pen, arm, scale, labels);
      drawKnob(pen, [0, 0], labels ? 4.5 : 3, "#fff");
      if (labels) site.arms.forEach((arm, number) => drawArmNumber(pen, arm, number, scale));
      pen.restore();
    }
    if (site.status === "no_data") writeOutlined(pen, "No points here", width / 2, 16, "center");
    if (!labels) return;
    drawScaleBar(view);
    writeOutlined(pen, "N ↑", width - 10, 16, "right");
  });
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
  strokeOutlined(pen, YELLOW, withWidth ? 2.5 : 2, DARK_OUTLINE, isWeak(arm) ? [5, 7] : []);
  pen.restore();
}

function drawArmNumber(pen, arm, number, scale) {
  const [east, north] = heading(arm).map((part) => part * arm.length * scale);
  drawKnob(pen, [east, -north], 9, YELLOW, DARK_OUTLINE, number);
}
