// The lidar from above. A patch is unpacked when it is seen, and no finer than it is shown.

const MAX_PIXELS_KEPT = 30e6;
const MAX_UNPACKING = 8;

function readPatch(line) {
  const parts = line.split(" ");
  const packed = parts.pop();
  const [west, south, cell, columns, rows] = parts.map(Number);
  return { box: [west, south, west + cell * columns, south + cell * rows], cell, columns, rows, packed };
}

const mapPatches = $("patches").textContent.split("\n").filter(Boolean).map(readPatch);

function colorOf(code) {
  const { building, cover, chosen, shades } = data.codes;
  const part = (code - shades) / (255 - shades);
  if (code >= shades) return [62 + 174 * part, 66 + 168 * part, 75 + 153 * part, 255];
  return { [building]: [189, 143, 126, 255], [cover]: [143, 171, 132, 255], [chosen]: [150, 80, 170, 255] }[code] ?? [0, 0, 0, 0];
}

const PALETTE = new Uint32Array(Uint8ClampedArray.from(Array.from({ length: 256 }, (_, code) => colorOf(code)).flat()).buffer);
const bytesOf = (base64) => Uint8Array.from(atob(base64), (letter) => letter.charCodeAt(0));

async function paint({ packed, columns, rows }, stride) {
  const stream = new Blob([bytesOf(packed)]).stream().pipeThrough(new DecompressionStream("deflate"));
  const codes = new Uint8Array(await new Response(stream).arrayBuffer());
  const image = new ImageData(columns, rows);
  const pixels = new Uint32Array(image.data.buffer);
  for (let row = 0; row < rows; row++) {
    for (let i = row * columns, to = (rows - 1 - row) * columns; i < (row + 1) * columns;) pixels[to++] = PALETTE[codes[i++]];
  }
  const [resizeWidth, resizeHeight] = [columns, rows].map((size) => Math.ceil(size / stride));
  return createImageBitmap(image, { resizeWidth, resizeHeight, resizeQuality: "medium" });
}

// Those that hold an image, the least recently drawn first.
const unpacked = new Set();
let pixelsKept = 0;

function keep(patch, image, stride) {
  pixelsKept += (image ? image.width * image.height : 0) - (patch.image ? patch.image.width * patch.image.height : 0);
  patch.image?.close();
  Object.assign(patch, { image, stride });
  unpacked[image ? "add" : "delete"](patch);
}

function strideFor(patch, { scale }) {
  const cellsAPixel = 1 / (scale * devicePixelRatio * patch.cell);
  return 2 ** Math.max(0, Math.floor(Math.log2(cellsAPixel)));
}

// Draws what is ready, and gives the patches that are not.
function drawPatches(view, patches) {
  const { pen } = view;
  // Whole pixels leave no seam between neighbours.
  const snap = (at) => at.map((value) => Math.round(value * devicePixelRatio) / devicePixelRatio);
  const seen = patches.filter(({ box }) => overlap(box, view.box) && (box[2] - box[0]) * view.scale > 1);
  pen.imageSmoothingQuality = "high";
  for (const patch of seen.filter(({ image }) => image)) {
    const [west, south, east, north] = patch.box;
    const [[left, top], [right, bottom]] = [snap(view.toScreen(west, north)), snap(view.toScreen(east, south))];
    pen.drawImage(patch.image, left, top, right - left, bottom - top);
    unpacked.delete(patch);
    unpacked.add(patch);
  }
  return seen.filter((patch) => !patch.image || patch.stride > strideFor(patch, view));
}

// Unpacks for a moment only, since the view may be moving.
async function unpackSome(patches, view) {
  const deadline = performance.now() + 150;
  for (const patch of unpacked) {
    if (pixelsKept > MAX_PIXELS_KEPT && !overlap(patch.box, view.box)) keep(patch, null);
  }
  for (let start = 0; start < patches.length && performance.now() < deadline; start += MAX_UNPACKING) {
    await Promise.all(patches.slice(start, start + MAX_UNPACKING).map(async (patch) => {
      const stride = strideFor(patch, view);
      const image = await paint(patch, stride);
      if (patch.image && patch.stride <= stride) image.close();
      else keep(patch, image, stride);
    }));
  }
}
