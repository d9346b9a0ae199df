"""What a canvas really shows."""

_COUNT = """async ([id, name, part]) => {
  const { colours } = await import("./page/canvas.js");
  const wanted = colours[name].match(/\\d+/g).map(Number);
  const canvas = document.getElementById(id);
  const box = part.map((share, at) => Math.round(share * (at % 2 ? canvas.height : canvas.width)));
  const copy = new OffscreenCanvas(canvas.width, canvas.height).getContext("2d");
  copy.drawImage(canvas, 0, 0);
  const { data } = copy.getImageData(box[0], box[1], box[2] - box[0], box[3] - box[1]);
  let count = 0;
  for (let at = 0; at < data.length; at += 4) {
    const alike = wanted.every((value, hue) => Math.abs(data[at + hue] - value) < 12);
    count += alike && data[at + 3] > 40;
  }
  return count;
}"""


def pixels(page, canvas, colour, part=(0, 0, 1, 1)):
    """How many pixels have a theme's colour, within left, top, right and bottom shares."""
    return page.evaluate(_COUNT, [canvas, colour, part])
