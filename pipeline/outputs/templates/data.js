// The sites and the links, with places in metres. Users' text is only ever set as text.

const $ = (id) => document.getElementById(id);
const data = JSON.parse($("data").textContent);
const compared = JSON.parse($("changes-data").textContent);

function boxOf(points, margin = 0) {
  const box = [Infinity, Infinity, -Infinity, -Infinity];
  for (const [x, y] of points) {
    box[0] = Math.min(box[0], x - margin);
    box[1] = Math.min(box[1], y - margin);
    box[2] = Math.max(box[2], x + margin);
    box[3] = Math.max(box[3], y + margin);
  }
  return box;
}

const overlap = (a, b) => a[0] < b[2] && b[0] < a[2] && a[1] < b[3] && b[1] < a[3];
const lineOf = (path) => ({ path, box: boxOf(path, 1) });

// From steps in decimetres.
function unflatten(steps) {
  const path = [];
  for (let i = 0, x = 0, y = 0; i < steps.length; i += 2) path.push([(x += steps[i]) / 10, (y += steps[i + 1]) / 10]);
  return lineOf(path);
}

const sites = data.sites.map(([id, x, y, z, radius, kind, skew, status, doubt, note, arms, profile], rank) => ({
  id, x: x * data.unit, y: y * data.unit, z, radius, kind, skew, status, doubt, note, profile, rank,
  arms: arms.map(([bearing, length, width, confidence]) => ({ bearing, length, width, confidence })),
  count: arms.length,
  firstBearing: arms.length ? arms[0][0] : -1,
  confidence: arms.length ? Math.min(...arms.map((arm) => arm[3])) : -1,
}));
const siteNamed = new Map(sites.map((site) => [site.id, site]));

const links = data.links.map(([id, source, sourceArm, target, targetArm, length, width, gradient, confidence, bridge, divided, steps]) => {
  const link = { id, length, width, gradient, confidence, bridge, divided, ...unflatten(steps) };
  Object.assign(sites[source].arms[sourceArm] ?? {}, { link, leadsTo: sites[target] });
  Object.assign(sites[target].arms[targetArm] ?? {}, { link, leadsTo: sites[source] });
  return link;
});

const changes = (compared?.changes ?? []).map(({ record, ...shown }, index) => ({
  ...record, ...shown, number: index + 1, x: record.x * data.unit, y: record.y * data.unit,
  color: data.changeColors[record.change] ?? "#6e7682",
  line: lineOf((record.path ?? []).map((point) => point.map((value) => value * data.unit))),
}));

function element(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

const cell = (className, ...children) => element("td", { className }, ...children);
const textButton = (text, onclick, title = "") => element("button", { className: "link", title, onclick }, text);
const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
const coordinates = ({ x, y }) => `${(x / data.unit).toFixed(1)}, ${(y / data.unit).toFixed(1)}`;
const heading = (arm) => [Math.sin(arm.bearing * Math.PI / 180), Math.cos(arm.bearing * Math.PI / 180)];
const isWeak = ({ confidence }) => (confidence ?? 1) < data.lowConfidence;
const verdict = (site) => site.doubt || (site.status === "ok" ? "ok" : "survey's edge");
const badge = (site) => element("span", { className: `badge ${site.doubt ? "doubt" : site.status}` }, verdict(site));

function meter(confidence) {
  const bar = element("span", { className: "meter" });
  bar.style.setProperty("--part", `${100 * confidence}%`);
  bar.style.setProperty("--fill", isWeak({ confidence }) ? "var(--doubt)" : "var(--good)");
  return [bar, confidence.toFixed(2)];
}

function describeLink({ length, width, gradient, confidence, bridge, divided }) {
  return [
    `${Math.round(length)} m long`,
    width !== null && `${width.toFixed(1)} m wide`,
    gradient !== null && `gradient ${Math.abs(100 * gradient).toFixed(1)}%`,
    bridge && "bridge",
    divided && "divided",
    confidence !== null && `confidence ${confidence.toFixed(2)}`,
  ].filter(Boolean).join(", ");
}
