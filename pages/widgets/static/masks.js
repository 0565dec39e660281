// Frames as an export would give them. A click opens one, and a drag across it draws a mask.
import { describe, get, post, request } from "./api.js";
import { button, counted, el, NUMBERS } from "./dom.js";

const ORIGINS = { found: "Found on this frame", spread: "Found on a frame like it", drawn: "Drawn" };
// In screen pixels: anything less is a click.
const SMALLEST_DRAG = 4;

export const create = (data) => new Masks(data);

function place(node, [x, y, width, height], [left, top, across, down]) {
  const share = (part, whole) => `${(100 * part) / whole}%`;
  Object.assign(node.style, { left: share(x - left, across), top: share(y - top, down), width: share(width, across), height: share(height, down) });
  return node;
}

class Masks {
  page = 1;
  sheet = { tiles: [], pages: 1, frames: 0 };
  // The place of the open frame among the tiles, and the mask picked on it.
  open = null;
  picked = null;
  loads = 0;

  constructor({ study }) {
    this.path = `/studies/${study}`;
    const tick = (props) => el("input", { type: "checkbox", ...props });
    this.withText = tick({ onchange: () => this.turn(1) });
    this.spread = tick({ checked: true });
    this.seeThrough = tick({ onchange: () => this.draw() });
    this.problem = el("p.error", { role: "alert" });
    this.bar = el(".tools");
    this.body = el("");
    this.root = el(".masks", { tabIndex: -1, onkeydown: (event) => this.key(event) }, this.bar, this.problem, this.body);
  }

  update({ unscanned }, arriving) {
    if (arriving || unscanned !== this.unscanned) this.act();
    this.unscanned = unscanned;
  }

  // Make a change, if any, and show the sheet as the server then has it.
  async act(change) {
    const load = ++this.loads;
    try {
      await change?.();
      const sheet = await get(`${this.path}/masks/${this.page}${this.withText.checked ? "?with-text" : ""}`);
      if (load !== this.loads) return;
      [this.sheet, this.page, this.picked] = [sheet, Math.min(this.page, sheet.pages), null];
      if (!sheet.tiles[this.open]) this.open = null;
      this.problem.textContent = "";
    } catch (error) {
      this.problem.textContent = describe(error);
    }
    this.draw();
  }

  turn(page) {
    [this.page, this.open] = [page, null];
    this.act();
  }

  show(open) {
    if (open !== null && !this.sheet.tiles[open]) return;
    const closed = open === null ? this.open : null;
    [this.open, this.picked] = [open, null];
    this.draw();
    // Back on the sheet, the keyboard goes on from the frame that was open.
    if (closed === null) this.root.focus({ preventScroll: true });
    else this.body.querySelectorAll(".proof")[closed].focus();
  }

  key({ key }) {
    if (this.open === null) return;
    if (key === "Escape") this.show(null);
    if (key === "ArrowLeft") this.show(this.open - 1);
    if (key === "ArrowRight") this.show(this.open + 1);
  }

  draw() {
    if (this.open === null) this.drawSheet();
    else this.drawFrame(this.sheet.tiles[this.open]);
  }

  picture(tile, source) {
    const boxes = tile.masks.map((mask) => place(el(`span.mask.${mask.origin}`, { mask, title: ORIGINS[mask.origin] }), mask.box, tile.field));
    return el(".masked", { style: `--shape:${tile.field[2] / tile.field[3]}` }, el("img", { src: source, alt: "", draggable: false }), boxes);
  }

  drawSheet() {
    const { tiles, pages, frames } = this.sheet;
    this.bar.replaceChildren(
      button("", { disabled: this.page <= 1, onclick: () => this.turn(this.page - 1) }, "Previous page"),
      button("", { disabled: this.page >= pages, onclick: () => this.turn(this.page + 1) }, "Next page"),
      el("span.quiet", {}, `Page ${this.page} of ${NUMBERS.format(pages)} · ${counted(frames, "frame")}`),
      el("label", {}, this.withText, "Only frames on which text was found"));
    this.body.replaceChildren(el(".proofs", {}, tiles.map((tile, place) =>
      el("button.proof", { onclick: () => this.show(place), "aria-label": `Frame ${place + 1}`, "data-frame": tile.frame },
        this.picture(tile, `/api/frames/${tile.frame}/thumbnail`), !tile.scanned && el("span.badge", {}, "not searched yet")))));
  }

  drawFrame(tile) {
    const picture = this.picture(tile, `/api/frames/${tile.frame}`);
    picture.classList.add("large");
    picture.classList.toggle("see-through", this.seeThrough.checked);
    for (const node of picture.querySelectorAll(".mask")) node.classList.toggle("picked", node.mask === this.picked);
    picture.onpointerdown = (event) => event.button === 0 && this.drag(event, picture, tile);
    this.bar.replaceChildren(
      button("", { onclick: () => this.show(null) }, "All frames ", el("kbd", {}, "Esc")),
      button("", { disabled: this.open === 0, onclick: () => this.show(this.open - 1) }, "Previous ", el("kbd", {}, "←")),
      button("", { disabled: !this.sheet.tiles[this.open + 1], onclick: () => this.show(this.open + 1) }, "Next ", el("kbd", {}, "→")));
    this.body.replaceChildren(el(".bench", {}, picture, el(".aside", {},
      el("p", {}, "Drag across any text that still shows. Click a mask to see where it comes from."),
      el("label", {}, this.spread, "Draw on every frame of this screen layout"),
      el("label", {}, this.seeThrough, "See through the masks"),
      !tile.scanned && el("p.warning", {}, "This frame has not been searched for text yet."),
      this.picked && this.about(tile, this.picked))));
  }

  about(tile, { box, origin, code }) {
    const removal = (label, change) => button("", { onclick: () => this.act(change) }, label);
    const mend = {
      found: removal("It is not text: remove it", () => post(`${this.path}/not-text`, { frame: tile.frame, box })),
      spread: el("p.quiet", {}, "If it is not text, remove it on the frames where it was found."),
      drawn: removal("Remove this mask", () => request("DELETE", `${this.path}/masks/${code}`)),
    };
    return [el("b", {}, ORIGINS[origin]), mend[origin]];
  }

  drag(start, picture, tile) {
    const [left, top, across, down] = tile.field;
    const bounds = picture.getBoundingClientRect();
    const share = (at, from, length) => Math.min(1, Math.max(0, (at - from) / length));
    const boxTo = (end) => {
      const xs = [start, end].map((event) => across * share(event.clientX, bounds.left, bounds.width));
      const ys = [start, end].map((event) => down * share(event.clientY, bounds.top, bounds.height));
      const [x, y] = [Math.floor(Math.min(...xs)), Math.floor(Math.min(...ys))];
      return [left + x, top + y, Math.ceil(Math.max(...xs)) - x, Math.ceil(Math.max(...ys)) - y];
    };
    const [clicked, draft] = [start.target.mask ?? null, el("span.mask.drawn")];
    picture.setPointerCapture(start.pointerId);
    picture.onpointermove = (event) => picture.append(place(draft, boxTo(event), tile.field));
    picture.onpointercancel = () => this.draw();
    picture.onpointerup = (end) => {
      picture.onpointermove = null;
      if (Math.min(Math.abs(end.clientX - start.clientX), Math.abs(end.clientY - start.clientY)) < SMALLEST_DRAG) {
        this.picked = clicked;
        return this.draw();
      }
      this.act(() => post(`${this.path}/masks`, { frame: tile.frame, box: boxTo(end), spread: this.spread.checked }));
    };
  }
}
