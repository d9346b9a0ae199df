// Fixation time over the screen, in a grid of fixed size.

const COLUMNS = 160;
const SIGMA = 0.024 * COLUMNS;

/** Stops from violet to pale yellow, whose lightness rises steadily: red, green, blue, alpha. */
const SCALE = [
  [70, 20, 130, 0],
  [120, 35, 140, 130],
  [200, 60, 110, 185],
  [250, 140, 60, 215],
  [252, 240, 150, 235],
];

export class Heat {
  version = 0;
  #widthMm = 0;
  #heightMm = 0;
  #rows = 0;
  #cells = new Float32Array(0);

  /** Starts again for a screen of another size, and then returns true. */
  fit({ width, height }) {
    if (width === this.#widthMm && height === this.#heightMm) return false;
    [this.#widthMm, this.#heightMm] = [width, height];
    this.#rows = Math.min(Math.ceil((COLUMNS * height) / width), 4 * COLUMNS);
    this.clear();
    return true;
  }

  clear() {
    this.#cells = new Float32Array(COLUMNS * this.#rows);
    this.version += 1;
  }

  add(xMm, yMm, us) {
    const x = (xMm / this.#widthMm) * COLUMNS - 0.5;
    const y = (yMm / this.#heightMm) * this.#rows - 0.5;
    const [top, left] = [y, x].map((centre) => Math.max(0, Math.ceil(centre - 3.5 * SIGMA)));
    for (let row = top; row < Math.min(this.#rows, y + 3.5 * SIGMA); row += 1) {
      for (let column = left; column < Math.min(COLUMNS, x + 3.5 * SIGMA); column += 1) {
        const spread = ((column - x) ** 2 + (row - y) ** 2) / (2 * SIGMA ** 2);
        this.#cells[row * COLUMNS + column] += us * Math.exp(-spread);
      }
    }
    this.version += 1;
  }

  copy() {
    const copy = new Heat();
    copy.fit({ width: this.#widthMm, height: this.#heightMm });
    copy.#cells.set(this.#cells);
    return copy;
  }

  /** One pixel for each cell, scaled to the hottest. */
  picture() {
    const peak = this.#cells.reduce((a, b) => Math.max(a, b), 1);
    const image = new ImageData(COLUMNS, this.#rows);
    this.#cells.forEach((cell, at) => {
      const place = (cell / peak) ** 0.75 * (SCALE.length - 1);
      const stop = Math.min(Math.floor(place), SCALE.length - 2);
      for (let part = 0; part < 4; part += 1) {
        const [low, high] = [SCALE[stop][part], SCALE[stop + 1][part]];
        image.data[4 * at + part] = low + (high - low) * (place - stop);
      }
    });
    const canvas = new OffscreenCanvas(COLUMNS, this.#rows);
    canvas.getContext("2d").putImageData(image, 0, 0);
    return canvas;
  }
}
