// The newest gaze samples, in a ring of fixed size. A lost value is NaN.

/** Over a minute and a half at 1200 Hz. A power of two. */
const CAPACITY = 1 << 17;

export class Samples {
  us = new Float64Array(CAPACITY);
  x = new Float32Array(CAPACITY);
  y = new Float32Array(CAPACITY);
  velocity = new Float32Array(CAPACITY);
  /** Samples are numbered from `first` up to, but not including, `end`. */
  first = 0;
  end = 0;

  static slot = (number) => number % CAPACITY;

  get empty() {
    return this.first === this.end;
  }

  get oldestUs() {
    return this.us[Samples.slot(this.first)];
  }

  get newestUs() {
    return this.us[Samples.slot(this.end - 1)];
  }

  /** A batch that goes back in time replaces what it overlaps. */
  add([us, x, y, velocity]) {
    if (!this.empty && us[0] <= this.newestUs) this.end = this.after(us[0] - 1);
    for (let at = 0; at < us.length; at += 1) {
      const slot = Samples.slot(this.end++);
      this.us[slot] = us[at];
      this.x[slot] = x[at] ?? NaN;
      this.y[slot] = y[at] ?? NaN;
      this.velocity[slot] = velocity[at] ?? NaN;
    }
    this.first = Math.max(this.first, this.end - CAPACITY);
  }

  /** The number of the first sample later than `us`. */
  after(us) {
    let [low, high] = [this.first, this.end];
    while (low < high) {
      const middle = Math.floor((low + high) / 2);
      if (this.us[Samples.slot(middle)] > us) high = middle;
      else low = middle + 1;
    }
    return low;
  }

  copy() {
    return Object.assign(new Samples(), structuredClone({ ...this }));
  }
}
