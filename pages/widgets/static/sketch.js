// A rectangle in the making, by a drag or with the arrow keys: a box on a frame, or a mask.
import { el } from "./dom.js";
import { ARROWS, cap, repeating } from "./keys.js";

// In pixels of the screen, so that zooming in makes them finer.
const [SMALLEST, STEP, HELD_STEP, FIRST_SIDE] = [4, 6, 16, 120];

const within = (value, least, most) => Math.max(least, Math.min(most, Math.round(value)));

// Lays a node over a rectangle of a picture of this size.
export function place(node, { x, y, width, height }, size) {
  const [across, down] = [size.width, size.height].map((whole) => (part) => `${(100 * part) / whole}%`);
  Object.assign(node.style, { left: across(x), top: down(y), width: across(width), height: down(height) });
  return node;
}

export class Sketch {
  // Its parent must span the picture exactly.
  outline = el(".sketch", { hidden: true, tabIndex: -1 });
  help = el("p.sketch-keys", { hidden: true, role: "status" },
    "Drag, or ", Object.keys(ARROWS).map(cap), " move · with ", cap("Shift"), " resize · ", cap("Enter"), " keep · ", cap("Escape"), " cancel");
  #keys = { Enter: () => this.#end(this.#box), Escape: () => this.#end(null) };
  // The picture's, for as long as a rectangle is being made.
  #size = null;
  #box = null;
  #focused = null;

  // Both get the rectangle in the picture's pixels. `onEnd` gets null if it was given up.
  constructor({ onChange = () => {}, onEnd }) {
    Object.assign(this, { onChange, onEnd });
    for (const [code, way] of Object.entries(ARROWS)) {
      this.#keys[code] = this.#keys[`Shift${code}`] = repeating((event) => this.#nudge(way, event));
    }
  }

  get active() {
    return this.#size !== null;
  }

  get keys() {
    return this.active ? this.#keys : {};
  }

  // Without a `box` to change, it starts as a square in the middle of the element `around`.
  begin(size, around, box) {
    this.#size = size;
    const { x, y, width, height } = around.getBoundingClientRect();
    const corner = (by) => ({ clientX: x + (width + by) / 2, clientY: y + (height + by) / 2 });
    this.#show(box ?? this.#between(corner(-FIRST_SIDE), corner(FIRST_SIDE)));
    this.help.hidden = false;
    // The button that began it would otherwise take Enter.
    this.#focused = this.outline.getRootNode().activeElement;
    this.outline.focus({ preventScroll: true });
  }

  // Follows a pointer from its pointerdown. A mere click gives the rectangle up.
  drag(size, down) {
    [this.#size, this.#box] = [size, null];
    const surface = this.outline.parentNode;
    let box = null;
    surface.setPointerCapture(down.pointerId);
    surface.onpointermove = (move) => {
      const next = this.#between(down, move);
      box = Math.min(next.width, next.height) >= this.#pixels(SMALLEST) ? next : null;
      if (box) this.#change(box);
    };
    surface.onpointerup = () => this.#end(box);
    surface.onpointercancel = () => this.#end(null);
  }

  stop() {
    if (!this.active) return;
    if (this.outline.matches(":focus")) this.#focused?.focus({ preventScroll: true });
    Object.assign(this.outline.parentNode, { onpointermove: null, onpointerup: null, onpointercancel: null });
    this.outline.hidden = this.help.hidden = true;
    this.#size = this.#focused = null;
  }

  #end(box) {
    this.stop();
    this.onEnd(box);
  }

  #show(box) {
    place(this.outline, (this.#box = box), this.#size).hidden = false;
  }

  #change(box) {
    this.#show(box);
    this.onChange(box);
  }

  get #bounds() {
    return this.outline.parentNode.getBoundingClientRect();
  }

  #pixels(onScreen) {
    return Math.ceil((onScreen * this.#size.width) / this.#bounds.width);
  }

  #between(...corners) {
    const [bounds, { width, height }] = [this.#bounds, this.#size];
    const xs = corners.map(({ clientX }) => within((width * (clientX - bounds.x)) / bounds.width, 0, width));
    const ys = corners.map(({ clientY }) => within((height * (clientY - bounds.y)) / bounds.height, 0, height));
    return { x: Math.min(...xs), y: Math.min(...ys), width: Math.abs(xs[1] - xs[0]), height: Math.abs(ys[1] - ys[0]) };
  }

  #nudge([right, down], { shiftKey, repeat }) {
    if (!this.#box) return;
    const [{ x, y, width, height }, size] = [this.#box, this.#size];
    const [step, least] = [this.#pixels(repeat ? HELD_STEP : STEP), this.#pixels(SMALLEST)];
    const length = (now, by, room) => Math.min(room, Math.max(least, now + by * step));
    this.#change(shiftKey
      ? { x, y, width: length(width, right, size.width - x), height: length(height, down, size.height - y) }
      : { x: within(x + right * step, 0, size.width - width), y: within(y + down * step, 0, size.height - height), width, height });
  }
}
