"""What a reader sees of a report in the browser."""

import numpy as np

BUILDING_RED, YELLOW, BLUE = (189, 143, 126), (255, 212, 59), (11, 98, 196)
_PIXELS = """async (canvas, [left, top, across, down]) => {
    do await new Promise(requestAnimationFrame); while (canvas.ariaBusy !== "false");
    const pen = canvas.getContext("2d");
    const image = pen.getImageData(left * canvas.width, top * canvas.height, across, down);
    return [...image.data];
}"""
_EXTENT = """async (canvas, color) => {
    do await new Promise(requestAnimationFrame); while (canvas.ariaBusy !== "false");
    const { data, width } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
    const box = [Infinity, Infinity, -1, -1];
    for (let i = 0; i < data.length / 4; i++) {
        if (!color.every((value, part) => Math.abs(data[4 * i + part] - value) < 6)) continue;
        const [x, y] = [i % width, Math.floor(i / width)];
        box.splice(0, 4, Math.min(box[0], x), Math.min(box[1], y), Math.max(box[2], x), Math.max(box[3], y));
    }
    return box[2] < 0 ? null : box;
}"""  # noqa: E501


def pixels(canvas, left, top, across=1, down=1):
    """RGBA once the canvas is drawn, from a place given as parts of its width and height."""
    return np.reshape(canvas.evaluate(_PIXELS, [left, top, across, down]), (down, across, 4))


def color_at(canvas, left, top):
    return tuple(pixels(canvas, left, top)[0, 0, :3])


def extent_of(canvas, color):
    """The middle and the size, in pixels, of all that has this colour; None if nothing has."""
    box = canvas.evaluate(_EXTENT, list(color))
    return box and (np.add(box[:2], box[2:]) / 2, np.subtract(box[2:], box[:2]))


def middle_of(canvas):
    box = canvas.bounding_box()
    return np.array([box["width"], box["height"]]) / 2


def fits_sideways(page):
    return page.evaluate("document.documentElement.scrollWidth") == page.viewport_size["width"]
