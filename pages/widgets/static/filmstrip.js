// The frames of a case, small, beside the one on screen.
import { button, el, press } from "./dom.js";
import { cap } from "./keys.js";

export class Filmstrip {
  root = el(".strip", { hidden: true, role: "group", "aria-label": "Frames" });
  #reel = null;
  #thumbs = [];

  constructor(onChoose) {
    this.onChoose = onChoose;
  }

  open(reel) {
    this.#reel = reel;
    this.#thumbs = (reel?.frames ?? []).map(({ light }, number) =>
      button(".thumb", { onclick: () => this.onChoose(number) },
        el("canvas", { width: 88, height: 66 }), el("span", {}, light === "unknown" ? `frame ${number + 1}` : light)));
    this.root.hidden = this.#thumbs.length < 2;
    this.root.replaceChildren(el(".turn", {}, cap("ArrowLeft"), cap("ArrowRight")), ...this.#thumbs);
  }

  // Call once the first frame has been painted, so that it does not wait for the others.
  async fill() {
    const reel = this.#reel;
    for (const [number, { firstChild: target }] of this.root.hidden ? [] : this.#thumbs.entries()) {
      const source = await reel.decode(number).catch(() => null);
      if (reel !== this.#reel) return;
      if (!source) continue;
      const scale = Math.min(target.width / source.width, target.height / source.height);
      const [width, height] = [source.width * scale, source.height * scale];
      target.getContext("2d").drawImage(source, (target.width - width) / 2, (target.height - height) / 2, width, height);
    }
  }

  mark(current, withoutLesion) {
    this.#thumbs.forEach((thumb, number) => {
      press(thumb, number === current);
      thumb.classList.toggle("missing", withoutLesion.includes(number));
    });
    if (current) this.#thumbs[current].scrollIntoView({ block: "nearest" });
  }
}
