// One case on screen: zoom, pan, brightness, contrast, the filmstrip, boxes and its video.
import { describe } from "./api.js";
import { afterPaint, button, el, press } from "./dom.js";
import { heatCanvas } from "./heat.js";
import { cap } from "./keys.js";

const LARGEST_FIT = 5;
const LARGEST_ZOOM = 16;
const SMALLEST_BOX = 4;
const RETRY_MS = 1500;

export class Stage {
  reel = null;
  number = 0;
  // `marks` is the caller's record of this case: seen, without_lesion and boxes.
  marks = null;
  // When this case's first frame was painted; null until it has been.
  paintedAt = null;
  #view = { scale: 1, x: 0, y: 0 };
  #size = { width: 0, height: 0 };
  #drawing = false;
  #showing = 0;
  #grids = null;

  // `heat` says whether heat maps show before they are asked for.
  constructor({ editable, onPainted = () => {}, fullScreen, heat = false }) {
    this.onPainted = onPainted;
    this.picture = el(".picture");
    this.boxes = el(".boxes");
    this.heat = el(".heat", { hidden: !heat });
    this.sheet = el(".sheet", {}, this.picture, this.heat, this.boxes);
    this.caption = el(".caption");
    this.message = el(".message", { hidden: true, role: "status" });
    this.video = el("video", { hidden: true, muted: true, loop: true, controls: true });
    this.video.onerror = () => this.#stopVideo("The video cannot be played.");
    this.screen = el(".screen", {}, this.sheet, this.video, this.caption, this.message);
    this.strip = el(".strip", { hidden: true });
    this.root = el(".stage", {}, this.strip, this.screen);

    this.keys = {};
    const tool = (code, label, title, action) => {
      this.keys[code] = action;
      return button(".tool", { title, onclick: action }, cap(code), label);
    };
    const slider = (label) =>
      el("input", {
        type: "range", min: 0.4, max: 2.2, step: 0.05, value: 1, "aria-label": label, title: label,
        oninput: () => this.#filter(),
        onpointerup: (event) => event.target.blur(),
      });
    this.brightness = slider("Brightness");
    this.contrast = slider("Contrast");
    this.zoom = button(".tool.zoom", { title: "Show pixel for pixel", onclick: () => this.#zoomTo(1 / devicePixelRatio) });
    this.play = tool("Space", "Play", "Play this case's stretch of video", () => this.#toggleVideo());
    if (editable) {
      this.boxTool = tool("KeyB", "Box", "Drag a box round the lesion; press twice to remove it", () => this.#toggleBox());
      this.missTool = tool("KeyV", "Not in frame", "This frame does not show the lesion", () => this.#toggleMiss());
    } else {
      this.hideTool = tool("KeyB", "Hide boxes", "Look at the frame without the readers' boxes", () =>
        press(this.hideTool, (this.boxes.hidden = !this.boxes.hidden)));
      this.hideTool.hidden = true;
    }
    // The page that has heat maps finds this a place.
    this.heatTool = tool("KeyU", "Heat map", "Where the model found its evidence", () => {
      if (this.#grids) this.heat.hidden = !this.heat.hidden;
      this.#drawHeat();
    });
    this.tools = el(".tools", {},
      tool("Minus", "", "Zoom out", () => this.#zoomTo(this.#view.scale / 1.5)),
      this.zoom,
      tool("Equal", "", "Zoom in, or use the wheel; drag to pan", () => this.#zoomTo(this.#view.scale * 1.5)),
      el("label.quiet", {}, "Brightness", this.brightness),
      el("label.quiet", {}, "Contrast", this.contrast),
      tool("Digit0", "Reset", "Fit the frame; normal brightness and contrast", () => this.#reset()),
      tool("KeyC", "Full screen", "Full screen", () =>
        document.fullscreenElement ? document.exitFullscreen() : fullScreen().requestFullscreen()),
      this.play, this.boxTool, this.missTool, this.hideTool,
    );
    this.keys.ArrowLeft = () => this.#step(-1);
    this.keys.ArrowRight = () => this.#step(1);

    this.screen.onpointerdown = (event) => this.#drag(event);
    this.screen.ondblclick = () => this.reel && this.#fit();
    this.screen.addEventListener("wheel", (event) => {
      event.preventDefault();
      this.#zoomTo(this.#view.scale * 1.2 ** -Math.sign(event.deltaY), this.#at(event));
    }, { passive: false });
    new ResizeObserver(([{ contentRect }]) => {
      this.#size = contentRect;
      if (this.reel) this.#fit();
    }).observe(this.screen);
  }

  get frame() {
    return this.reel.frames[this.number];
  }

  open(reel, marks) {
    Object.assign(this, { reel, marks, paintedAt: null });
    this.#drawing = false;
    this.showHeat(null);
    this.play.hidden = !reel.clip;
    this.thumbs = reel.frames.map((frame, number) =>
      button(".thumb", { onclick: () => this.#show(number), "aria-label": `Frame ${number + 1}` },
        el("canvas", { width: 88, height: 66 }), el("span", {}, frame.light === "unknown" ? number + 1 : frame.light)));
    this.strip.hidden = reel.frames.length < 2;
    this.strip.replaceChildren(el(".turn", {}, cap("ArrowLeft"), cap("ArrowRight")), ...this.thumbs);
    this.#show(0);
  }

  // Changes the marks on the case that is open, and leaves the view as it is.
  remark(change) {
    Object.assign(this.marks, change);
    if (this.message.hidden) this.#redraw();
  }

  // A grid for each frame of the case that is open.
  showHeat(grids) {
    this.#grids = grids;
    this.#drawHeat();
  }

  #drawHeat() {
    const grid = !this.heat.hidden && this.message.hidden && this.#grids?.[this.number];
    this.heat.replaceChildren(grid?.length ? heatCanvas(grid) : "");
    this.heatTool.hidden = !this.#grids;
    press(this.heatTool, !this.heat.hidden);
  }

  // Hands the next case's first frame to the compositor, behind this one, which halves its cost.
  async prepare(reel) {
    const current = this.reel;
    const canvas = await reel?.decode(0).catch(() => null);
    if (!canvas || canvas.parentNode || current !== this.reel) return;
    canvas.classList.add("next");
    this.picture.append(canvas);
  }

  // Takes the case off the screen, and shows these nodes instead.
  say(...nodes) {
    this.reel = this.paintedAt = null;
    this.#showing++;
    this.showHeat(null);
    this.#stopVideo();
    this.strip.hidden = this.play.hidden = true;
    this.caption.textContent = "";
    this.#blank(...nodes);
  }

  #blank(...nodes) {
    this.picture.replaceChildren();
    this.boxes.replaceChildren();
    this.heat.replaceChildren();
    this.message.replaceChildren(...nodes.filter(Boolean));
    this.message.hidden = false;
  }

  async #show(number) {
    const { reel } = this;
    const showing = ++this.#showing;
    this.number = number;
    this.#stopVideo();
    if (!reel.canvases[number]) {
      this.#blank(el("p.quiet", {}, "Loading the frame…"));
      try {
        await reel.decode(number);
      } catch (error) {
        if (showing !== this.#showing) return;
        this.#blank(el("p", {}, `This frame did not load. ${describe(error)} Trying again…`));
        return void setTimeout(() => showing === this.#showing && this.#show(number), RETRY_MS);
      }
      if (showing !== this.#showing) return;
    }
    this.message.hidden = true;
    const canvas = reel.canvases[number];
    for (const other of [...this.picture.children]) if (other !== canvas) other.remove();
    canvas.classList.remove("next");
    if (!canvas.parentNode) this.picture.append(canvas);
    this.#fit();
    this.#redraw();
    if (this.#grids) this.#drawHeat();
    afterPaint(() => {
      if (showing !== this.#showing) return;
      if (!this.marks.seen.includes(number)) this.marks.seen.push(number);
      if (this.paintedAt !== null) return;
      this.paintedAt = performance.now();
      this.root.dispatchEvent(new Event("polypdesk-painted", { bubbles: true, composed: true }));
      this.onPainted();
      if (reel.frames.length > 1) this.#fillStrip(reel);
    });
  }

  async #fillStrip(reel) {
    for (const [number, thumb] of this.thumbs.entries()) {
      const source = await reel.decode(number).catch(() => null);
      if (reel !== this.reel) return;
      if (!source) continue;
      const target = thumb.firstChild;
      const scale = Math.min(target.width / source.width, target.height / source.height);
      const [width, height] = [source.width * scale, source.height * scale];
      target.getContext("2d").drawImage(source, (target.width - width) / 2, (target.height - height) / 2, width, height);
    }
  }

  #step(by) {
    const count = this.reel?.frames.length;
    if (count > 1) this.#show((this.number + by + count) % count);
  }

  #redraw() {
    const { marks, number, frame } = this;
    const missing = marks.without_lesion.includes(number);
    const notes = [frame.light !== "unknown" && frame.light, frame.magnified && "magnified", missing && "marked: lesion not in this frame"];
    this.caption.textContent = notes.filter(Boolean).join(" · ");
    this.thumbs.forEach((thumb, n) => {
      press(thumb, n === number);
      thumb.classList.toggle("missing", marks.without_lesion.includes(n));
    });
    if (number) this.thumbs[number].scrollIntoView({ block: "nearest" });
    this.boxes.replaceChildren(
      ...marks.boxes.filter((box) => box.frame === number).map(({ x, y, width, height, by }) =>
        el(".box", { style: `left:${x}px;top:${y}px;width:${width}px;height:${height}px` }, by && el("span", {}, by))));
    this.screen.classList.toggle("drawing", this.#drawing);
    if (this.hideTool) return void (this.hideTool.hidden = !marks.boxes.length);
    press(this.boxTool, this.#drawing);
    press(this.missTool, missing);
  }

  #fitScale() {
    const { width, height } = this.frame;
    return Math.min(this.#size.width / width, this.#size.height / height, LARGEST_FIT) || 1;
  }

  #fit() {
    this.#place(this.#fitScale(), 0, 0);
  }

  // Keeps the frame centred where it is smaller than the screen, and covering it where larger.
  #place(scale, x, y) {
    const keep = (offset, room) => Math.round(room >= 0 ? room / 2 : Math.min(0, Math.max(room, offset)));
    x = keep(x, this.#size.width - this.frame.width * scale);
    y = keep(y, this.#size.height - this.frame.height * scale);
    this.#view = { scale, x, y };
    this.sheet.style.transform = `translate(${x}px, ${y}px) scale(${scale})`;
    this.boxes.style.setProperty("--pixel", `${1 / scale}px`);
    this.zoom.textContent = `${Math.round(scale * devicePixelRatio * 100)}%`;
  }

  #zoomTo(scale, { x, y } = { x: this.#size.width / 2, y: this.#size.height / 2 }) {
    if (!this.reel) return;
    scale = Math.max(Math.min(this.#fitScale(), 1 / devicePixelRatio), Math.min(LARGEST_ZOOM, scale));
    const ratio = scale / this.#view.scale;
    this.#place(scale, x - (x - this.#view.x) * ratio, y - (y - this.#view.y) * ratio);
  }

  #filter() {
    const [brightness, contrast] = [this.brightness.valueAsNumber, this.contrast.valueAsNumber];
    const filter = brightness === 1 && contrast === 1 ? "" : `brightness(${brightness}) contrast(${contrast})`;
    this.picture.style.filter = this.video.style.filter = filter;
  }

  #reset() {
    this.brightness.value = this.contrast.value = 1;
    this.#filter();
    if (this.reel) this.#fit();
  }

  #at(event) {
    const { left, top } = this.screen.getBoundingClientRect();
    return { x: event.clientX - left, y: event.clientY - top };
  }

  #pixelAt(event) {
    const { x, y } = this.#at(event);
    const within = (value, size) => Math.max(0, Math.min(size, Math.round(value / this.#view.scale)));
    return { x: within(x - this.#view.x, this.frame.width), y: within(y - this.#view.y, this.frame.height) };
  }

  #drag(down) {
    if (this.paintedAt === null || down.button !== 0 || !this.video.hidden) return;
    const [showing, view, start, drawing] = [this.#showing, this.#view, this.#pixelAt(down), this.#drawing];
    this.screen.setPointerCapture(down.pointerId);
    this.screen.onpointermove = (move) => {
      if (showing !== this.#showing) return;
      if (!drawing) {
        return this.#place(view.scale, view.x + move.clientX - down.clientX, view.y + move.clientY - down.clientY);
      }
      const end = this.#pixelAt(move);
      const [width, height] = [Math.abs(end.x - start.x), Math.abs(end.y - start.y)];
      const box = { frame: this.number, x: Math.min(start.x, end.x), y: Math.min(start.y, end.y), width, height };
      this.#setBox(Math.min(width, height) >= SMALLEST_BOX ? box : null);
    };
    this.screen.onlostpointercapture = () => {
      this.screen.onpointermove = null;
      this.#drawing = false;
      if (showing === this.#showing) this.#redraw();
    };
  }

  // A frame has one box or the mark that it misses the lesion, never both.
  #setBox(box) {
    const { marks, number } = this;
    marks.boxes = marks.boxes.filter((other) => other.frame !== number).concat(box ?? []);
    if (box) marks.without_lesion = marks.without_lesion.filter((other) => other !== number);
    this.#redraw();
  }

  #toggleBox() {
    if (this.paintedAt === null) return;
    this.#drawing = !this.#drawing;
    if (this.#drawing) this.#redraw();
    else this.#setBox(null);
  }

  #toggleMiss() {
    if (this.paintedAt === null) return;
    const { marks, number } = this;
    const others = marks.without_lesion.filter((other) => other !== number);
    marks.without_lesion = marks.without_lesion.includes(number) ? others : [...others, number];
    this.#setBox(null);
  }

  #toggleVideo() {
    if (!this.video.hidden) return this.#stopVideo();
    if (!this.reel?.clip) return;
    Object.assign(this.video, { src: `/api${this.reel.clip}`, hidden: false });
    press(this.play, true);
    this.video.play().catch(() => {});
  }

  #stopVideo(reason) {
    if (this.video.hidden) return;
    this.video.hidden = true;
    this.video.removeAttribute("src");
    this.video.load();
    press(this.play, false);
    if (reason) this.caption.textContent = reason;
  }
}
