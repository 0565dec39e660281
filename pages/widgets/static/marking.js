// Boxes on the frame, and the mark that a frame misses the lesion. A frame has one or the other.
import { el, press } from "./dom.js";
import { toolsIn } from "./keys.js";

const SMALLEST_BOX = 4;

export class Marking {
  root = el(".boxes");
  keys = {};
  // Whether the next drag draws a box.
  drawing = false;

  // Without `editable` the boxes are other people's, and can only be hidden.
  constructor(stage, editable) {
    this.stage = stage;
    const tool = toolsIn(this.keys);
    const painted = (action) => () => stage.paintedAt !== null && action();
    if (editable) {
      this.box = tool("KeyB", "Box", "Drag a box round the lesion; press twice to remove it", painted(() => this.#toggleBox()));
      this.miss = tool("KeyV", "Not in frame", "This frame does not show the lesion", painted(() => this.#toggleMiss()));
    } else {
      this.hide = tool("KeyB", "Hide boxes", "Look at the frame without the readers' boxes", () => press(this.hide, (this.root.hidden = !this.root.hidden)));
      this.hide.hidden = true;
    }
    this.tools = [this.box, this.miss, this.hide];
  }

  draw() {
    const { marks, number } = this.stage;
    this.root.replaceChildren(
      ...marks.boxes.filter((box) => box.frame === number).map(({ x, y, width, height, by }) =>
        el(".box", { style: `left:${x}px;top:${y}px;width:${width}px;height:${height}px` }, by && el("span", {}, by))));
    if (this.hide) return void (this.hide.hidden = !marks.boxes.length);
    press(this.box, this.drawing);
    press(this.miss, marks.without_lesion.includes(number));
  }

  stretch(start, end) {
    const [width, height] = [Math.abs(end.x - start.x), Math.abs(end.y - start.y)];
    const box = { frame: this.stage.number, x: Math.min(start.x, end.x), y: Math.min(start.y, end.y), width, height };
    if (Math.min(width, height) >= SMALLEST_BOX) this.#set(box, false);
    else this.#set(null, this.#missing);
  }

  #set(box, missing) {
    const { marks, number } = this.stage;
    this.stage.remark({
      boxes: marks.boxes.filter((other) => other.frame !== number).concat(box ?? []),
      without_lesion: marks.without_lesion.filter((other) => other !== number).concat(missing ? number : []),
    });
  }

  get #missing() {
    return this.stage.marks.without_lesion.includes(this.stage.number);
  }

  #toggleBox() {
    this.drawing = !this.drawing;
    if (this.drawing) this.stage.remark({});
    else this.#set(null, this.#missing);
  }

  #toggleMiss() {
    this.#set(null, !this.#missing);
  }
}
