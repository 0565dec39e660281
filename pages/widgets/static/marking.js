// Boxes on the frame, and the mark that a frame misses the lesion. A frame has one or the other.
import { el, press } from "./dom.js";
import { toolsIn } from "./keys.js";
import { Sketch } from "./sketch.js";

export class Marking {
  root = el(".boxes");
  keys = {};
  sketch = new Sketch({
    onChange: (box) => this.#set(box, false),
    onEnd: (box) => (box ? this.#set(box, false) : this.stage.remark(this.#before)),
  });
  // The marks to go back to if the box that is being drawn is given up.
  #before = null;

  // Without `editable` the boxes are other people's, and can only be hidden.
  constructor(stage, editable) {
    this.stage = stage;
    const tool = toolsIn(this.keys);
    const seen = (action) => () => stage.frame && action();
    if (editable) {
      this.box = tool("KeyB", "Box", "Draw a box round the lesion; press twice to remove it", seen(() => this.#toggleBox()));
      this.miss = tool("KeyV", "Not in frame", "This frame does not show the lesion", seen(() => this.#clear(!this.#missing)));
    } else {
      this.hide = tool("KeyB", "Hide boxes", "Look at the frame without the readers' boxes", () => press(this.hide, (this.root.hidden = !this.root.hidden)));
      this.hide.hidden = true;
    }
    this.tools = [this.box, this.miss, this.hide];
  }

  draw() {
    this.root.replaceChildren(...this.#boxes.map(({ x, y, width, height, by }) =>
      el(".box", { style: `left:${x}px;top:${y}px;width:${width}px;height:${height}px` }, by && el("span", {}, by))));
    if (this.hide) return void (this.hide.hidden = !this.stage.marks.boxes.length);
    press(this.box, this.sketch.active);
    press(this.miss, this.#missing);
  }

  get #boxes() {
    return this.stage.marks.boxes.filter((box) => box.frame === this.stage.number);
  }

  get #missing() {
    return this.stage.marks.without_lesion.includes(this.stage.number);
  }

  #set(box, missing) {
    const { marks, number } = this.stage;
    this.stage.remark({
      boxes: marks.boxes.filter((other) => other.frame !== number).concat(box ? { ...box, frame: number } : []),
      without_lesion: marks.without_lesion.filter((other) => other !== number).concat(missing ? number : []),
    });
  }

  #clear(missing) {
    this.sketch.stop();
    this.#set(null, missing);
  }

  #toggleBox() {
    if (this.sketch.active) return this.#clear(this.#missing);
    const { frame, screen, marks: { boxes, without_lesion } } = this.stage;
    this.#before = { boxes, without_lesion };
    this.sketch.begin(frame, screen, this.#boxes[0]);
    this.stage.remark({});
  }
}
