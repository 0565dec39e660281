// One case on screen: its frames, with their marks and heat maps, and its video.
import { describe } from "./api.js";
import { afterPaint, el, press } from "./dom.js";
import { Filmstrip } from "./filmstrip.js";
import { heatCanvas } from "./heat.js";
import { toolsIn } from "./keys.js";
import { Marking } from "./marking.js";
import { View } from "./view.js";

const RETRY_MS = 1500;

// The marks of a case that is only looked at.
export const onlyBoxes = (boxes) => ({ seen: [], without_lesion: [], boxes });

export class Stage {
  reel = null;
  number = 0;
  // The caller's record of this case: seen, without_lesion and boxes.
  marks = null;
  // When this case's first frame was painted; null until it has been.
  paintedAt = null;
  #showing = 0;
  #grids = null;

  // `heat` says whether heat maps show before they are asked for.
  constructor({ editable, onPainted = () => {}, fullScreen, heat = false }) {
    this.onPainted = onPainted;
    this.picture = el(".picture", { role: "img", "aria-label": "The frame" });
    this.heat = el(".heat", { hidden: !heat });
    this.marking = new Marking(this, editable);
    this.caption = el(".caption");
    this.message = el(".message", { hidden: true, role: "status" });
    this.video = el("video", { hidden: true, muted: true, loop: true, controls: true, onerror: () => this.#stopVideo("The video cannot be played.") });
    const { sketch } = this.marking;
    const sheet = el(".sheet", {}, this.picture, this.heat, this.marking.root, sketch.outline);
    this.screen = el(".screen", { onpointerdown: (event) => this.#drag(event) }, sheet, this.video, this.caption, sketch.help, this.message);
    this.view = new View({ screen: this.screen, sheet, lit: [this.picture, this.video] });
    this.strip = new Filmstrip((number) => this.#show(number));
    this.root = el(".stage", {}, this.strip.root, this.screen);

    this.keys = { ...this.view.keys, ...this.marking.keys, ArrowLeft: () => this.#step(-1), ArrowRight: () => this.#step(1) };
    const tool = toolsIn(this.keys);
    const fill = tool("KeyC", "Full screen", "Full screen", () => (document.fullscreenElement ? document.exitFullscreen() : fullScreen().requestFullscreen()));
    this.play = tool("Space", "Play", "Play the stretch of video that this frame is from", () => this.#toggleVideo());
    this.tools = el(".tools", {}, this.view.tools, fill, this.play, this.marking.tools);
    // The page that has heat maps finds this a place.
    this.heatTool = tool("KeyU", "Heat map", "Where the model found its evidence", () => {
      if (this.#grids) this.heat.hidden = !this.heat.hidden;
      this.#drawHeat();
    });
  }

  // The frame that can be seen, if there is one.
  get frame() {
    return this.paintedAt !== null && this.message.hidden && this.video.hidden ? this.reel.frames[this.number] : null;
  }

  open(reel, marks = onlyBoxes([])) {
    Object.assign(this, { reel, marks, paintedAt: null });
    this.showHeat(null);
    this.play.hidden = !reel.clip;
    this.strip.open(reel);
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
    this.marking.sketch.stop();
    this.view.fit(null);
    this.strip.open(null);
    this.showHeat(null);
    this.#stopVideo();
    this.play.hidden = true;
    this.caption.textContent = "";
    this.#blank(...nodes);
  }

  #blank(...nodes) {
    for (const layer of [this.picture, this.marking.root, this.heat]) layer.replaceChildren();
    this.message.replaceChildren(...nodes.filter(Boolean));
    this.message.hidden = false;
  }

  async #show(number) {
    const { reel } = this;
    const showing = ++this.#showing;
    this.number = number;
    this.marking.sketch.stop();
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
    this.view.fit(reel.frames[number]);
    this.#redraw();
    if (this.#grids) this.#drawHeat();
    afterPaint(() => {
      if (showing !== this.#showing) return;
      if (!this.marks.seen.includes(number)) this.marks.seen.push(number);
      if (this.paintedAt !== null) return;
      this.paintedAt = performance.now();
      this.root.dispatchEvent(new Event("polypdesk-painted", { bubbles: true, composed: true }));
      this.onPainted();
      this.strip.fill();
    });
  }

  #step(by) {
    const count = this.reel?.frames.length;
    if (count > 1) this.#show((this.number + by + count) % count);
  }

  #redraw() {
    const { marks, number } = this;
    const { light, magnified } = this.reel.frames[number];
    const notes = [light !== "unknown" && light, magnified && "magnified", marks.without_lesion.includes(number) && "marked: lesion not in this frame"];
    this.caption.textContent = notes.filter(Boolean).join(" · ");
    this.strip.mark(number, marks.without_lesion);
    this.marking.draw();
  }

  #drawHeat() {
    const grid = !this.heat.hidden && this.message.hidden && this.#grids?.[this.number];
    this.heat.replaceChildren(grid?.length ? heatCanvas(grid) : "");
    this.heatTool.hidden = !this.#grids;
    press(this.heatTool, !this.heat.hidden);
  }

  #drag(down) {
    if (!this.frame || down.button !== 0) return;
    const { sketch } = this.marking;
    if (sketch.active) return sketch.drag(this.frame, down);
    const [showing, pan] = [this.#showing, this.view.panner()];
    this.screen.setPointerCapture(down.pointerId);
    this.screen.onpointermove = (move) => showing === this.#showing && pan(move.clientX - down.clientX, move.clientY - down.clientY);
    this.screen.onlostpointercapture = () => (this.screen.onpointermove = null);
  }

  #toggleVideo() {
    if (!this.video.hidden) return this.#stopVideo();
    if (!this.reel?.clip || this.marking.sketch.active) return;
    Object.assign(this.video, { src: `/api${this.reel.clip}?frame=${this.number}`, hidden: false });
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
