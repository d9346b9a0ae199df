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


TOP_LEFT, BOTTOM_RIGHT = (0, 0, 0.5, 0.5), (0.5, 0.5, 1, 1)

_NOTE_TEXTS = """(id) => {
  const context = document.getElementById(id).getContext("2d");
  const { reset, fillText } = CanvasRenderingContext2D.prototype;
  context.reset = () => ((context.texts = []), reset.call(context));
  context.fillText = (text, x, y) => {
    const size = context.measureText(text);
    const [left, right] = [x - size.actualBoundingBoxLeft, x + size.actualBoundingBoxRight];
    const [top, bottom] = [y - size.actualBoundingBoxAscent, y + size.actualBoundingBoxDescent];
    context.texts.push({ text: String(text), left, right, top, bottom });
    fillText.call(context, text, x, y);
  };
}"""


def note_texts(page, canvas):
    """Returns a function that gives each text of the canvas's latest drawing, with its edges."""
    page.evaluate(_NOTE_TEXTS, canvas)
    read = "(id) => document.getElementById(id).getContext('2d').texts ?? []"
    return lambda: page.evaluate(read, canvas)
