// How the frame is looked at: zoom, pan, brightness and contrast.
import { button, el } from "./dom.js";
import { ARROWS, repeating, toolsIn } from "./keys.js";

const LARGEST_FIT = 5;
const LARGEST_ZOOM = 16;
const PAN_PIXELS = 120;

export class View {
  keys = {};
  // The frame on screen, if there is one.
  #frame = null;
  #place = { scale: 1, x: 0, y: 0 };
  #size = { width: 0, height: 0 };

  // `sheet` moves within `screen`, and `lit` take the brightness.
  constructor({ screen, sheet, lit }) {
    Object.assign(this, { screen, sheet, lit });
    const tool = toolsIn(this.keys);
    const slider = () => el("input", {
      type: "range", min: 0.4, max: 2.2, step: 0.05, value: 1,
      oninput: () => this.#light(),
      onpointerup: (event) => event.target.blur(),
    });
    [this.brightness, this.contrast] = [slider(), slider()];
    this.zoom = button(".tool.zoom", { title: "Show pixel for pixel", onclick: () => this.#zoomTo(1 / devicePixelRatio) }, "100%");
    this.tools = [
      tool("Minus", "", "Zoom out", () => this.#zoomTo(this.#place.scale / 1.5)),
      this.zoom,
      tool("Equal", "", "Zoom in, or use the wheel. Drag, or use Shift and the arrows, to pan", () => this.#zoomTo(this.#place.scale * 1.5)),
      el("label.quiet", {}, "Brightness", this.brightness),
      el("label.quiet", {}, "Contrast", this.contrast),
      tool("Digit0", "Reset", "Fit the frame; normal brightness and contrast", () => this.#reset()),
    ];
    for (const [code, [x, y]] of Object.entries(ARROWS)) this.keys[`Shift${code}`] = repeating(() => this.panner()(-x * PAN_PIXELS, -y * PAN_PIXELS));
    screen.ondblclick = () => this.fit();
    screen.addEventListener("wheel", (event) => {
      event.preventDefault();
      this.#zoomTo(this.#place.scale * 1.2 ** -Math.sign(event.deltaY), this.#at(event));
    }, { passive: false });
    new ResizeObserver(([{ contentRect }]) => {
      this.#size = contentRect;
      this.fit();
    }).observe(screen);
  }

  fit(frame = this.#frame) {
    this.#frame = frame;
    if (frame) this.#moveTo(this.#fitScale(), 0, 0);
  }

  // A function that moves the frame so far from where it is now.
  panner() {
    const { scale, x, y } = this.#place;
    return (right, down) => this.#frame && this.#moveTo(scale, x + right, y + down);
  }

  #at(event) {
    const { left, top } = this.screen.getBoundingClientRect();
    return { x: event.clientX - left, y: event.clientY - top };
  }

  #fitScale() {
    return Math.min(this.#size.width / this.#frame.width, this.#size.height / this.#frame.height, LARGEST_FIT) || 1;
  }

  // Keeps the frame centred where it is smaller than the screen, and covering it where larger.
  #moveTo(scale, x, y) {
    const keep = (offset, room) => Math.round(room >= 0 ? room / 2 : Math.min(0, Math.max(room, offset)));
    x = keep(x, this.#size.width - this.#frame.width * scale);
    y = keep(y, this.#size.height - this.#frame.height * scale);
    this.#place = { scale, x, y };
    this.sheet.style.transform = `translate(${x}px, ${y}px) scale(${scale})`;
    this.sheet.style.setProperty("--pixel", `${1 / scale}px`); // keeps lines thin
    this.zoom.textContent = `${Math.round(scale * devicePixelRatio * 100)}%`;
  }

  #zoomTo(scale, { x, y } = { x: this.#size.width / 2, y: this.#size.height / 2 }) {
    if (!this.#frame) return;
    scale = Math.max(Math.min(this.#fitScale(), 1 / devicePixelRatio), Math.min(LARGEST_ZOOM, scale));
    const ratio = scale / this.#place.scale;
    this.#moveTo(scale, x - (x - this.#place.x) * ratio, y - (y - this.#place.y) * ratio);
  }

  #light() {
    const [brightness, contrast] = [this.brightness.valueAsNumber, this.contrast.valueAsNumber];
    const filter = brightness === 1 && contrast === 1 ? "" : `brightness(${brightness}) contrast(${contrast})`;
    for (const node of this.lit) node.style.filter = filter;
  }

  #reset() {
    this.brightness.value = this.contrast.value = 1;
    this.#light();
    this.fit();
  }
}
