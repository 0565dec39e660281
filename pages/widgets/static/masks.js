// Frames as an export would give them. On an open one, masks are drawn and removed.
import { describe, get, post, request } from "./api.js";
import { counted, el, NUMBERS, press } from "./dom.js";
import { listen, toolsIn } from "./keys.js";
import { place, Sketch } from "./sketch.js";

const ORIGINS = { found: "Found on this frame", spread: "Found on a frame like it", drawn: "Drawn" };

export const create = (data) => new Masks(data);

const sizeOf = ({ field: [, , width, height] }) => ({ width, height });

function picture(tile, source) {
  const [[left, top], size] = [tile.field, sizeOf(tile)];
  const masks = tile.masks.map((mask) => {
    const [x, y, width, height] = mask.box;
    return place(el(`span.mask.${mask.origin}`, { mask, title: ORIGINS[mask.origin] }), { x: x - left, y: y - top, width, height }, size);
  });
  return el(".masked", { style: `--shape:${size.width / size.height}` }, el("img", { src: source, alt: "", draggable: false }), masks);
}

class Masks {
  page = 1;
  sheet = { tiles: [], pages: 1, frames: 0 };
  // The place of the open frame among the tiles, and the mask picked on it.
  open = null;
  picked = null;
  #loads = 0;

  constructor({ study }) {
    this.path = `/studies/${study}`;
    this.sketch = new Sketch({ onEnd: (box) => (box ? this.#add(box) : this.#pick(this.picked)) });
    const tick = (props) => el("input", { type: "checkbox", ...props });
    this.withText = tick({ onchange: () => this.#turn(1) });
    this.spread = tick({ checked: true });
    const seeThrough = tick({ onchange: () => this.root.classList.toggle("see-through", seeThrough.checked) });

    const [sheetKeys, frameKeys] = [{}, {}];
    const [sheetTool, tool] = [toolsIn(sheetKeys), toolsIn(frameKeys)];
    this.earlier = sheetTool("ArrowLeft", "Previous page", "", () => this.#turn(this.page - 1));
    this.later = sheetTool("ArrowRight", "Next page", "", () => this.#turn(this.page + 1));
    this.previous = tool("ArrowLeft", "Previous", "", () => this.#show(this.open - 1));
    this.next = tool("ArrowRight", "Next", "", () => this.#show(this.open + 1));
    this.drawTool = tool("KeyB", "Draw a mask", "Draw one with the arrow keys", () => this.#toggleSketch());
    this.pickTool = tool("KeyN", "Pick a mask", "Step through this frame's masks", () => {
      this.#pick(this.tile.masks[this.tile.masks.indexOf(this.picked) + 1]);
    });
    this.removeTool = tool("KeyX", "Remove", "", () => this.#remove());

    this.position = el("span.quiet");
    this.proofs = el(".proofs");
    this.large = el(".masked");
    this.unsearched = el("p.warning", {}, "This frame has not been searched for text yet.");
    this.origin = el("p", { role: "status" });
    this.problem = el("p.error", { role: "alert" });
    this.overview = el(".part", {},
      el(".tools", {}, this.earlier, this.later, this.position, el("label", {}, this.withText, "Only frames on which text was found")),
      this.proofs);
    this.bench = el(".part", { hidden: true, tabIndex: -1 },
      el(".tools", {}, tool("Escape", "All frames", "", () => this.#show(null)), this.previous, this.next, this.drawTool, this.pickTool),
      el(".bench", {}, this.large, el(".aside", {},
        el("p", {}, "Drag across any text that still shows. Pick a mask to see where it comes from, or to remove it."),
        el("label", {}, this.spread, "Draw on every frame of this screen layout"),
        el("label", {}, seeThrough, "See through the masks"),
        this.unsearched, this.origin, this.removeTool)));
    this.root = el(".masks", {}, this.problem, this.overview, this.bench);
    listen(this.root, () => (this.tile ? { ...frameKeys, ...this.sketch.keys } : sheetKeys));
  }

  get tile() {
    return this.sheet.tiles[this.open];
  }

  update({ unscanned }, arriving) {
    if (arriving || unscanned !== this.unscanned) this.#act();
    this.unscanned = unscanned;
  }

  // Make a change, if any, and show the sheet as the server then has it.
  async #act(change) {
    const load = ++this.#loads;
    try {
      await change?.();
      const sheet = await get(`${this.path}/masks/${this.page}${this.withText.checked ? "?with-text" : ""}`);
      if (load !== this.#loads) return;
      // A frame whose last find was removed may have left the sheet, and the others have moved up.
      const open = sheet.tiles.findIndex(({ frame }) => frame === this.tile?.frame);
      [this.sheet, this.page, this.open] = [sheet, Math.min(this.page, sheet.pages), open < 0 ? null : open];
      this.problem.textContent = "";
    } catch (error) {
      this.problem.textContent = describe(error);
    }
    this.#draw();
  }

  #add({ x, y, width, height }) {
    const { frame, field: [left, top] } = this.tile;
    this.#act(() => post(`${this.path}/masks`, { frame, box: [left + x, top + y, width, height], spread: this.spread.checked }));
  }

  #remove() {
    const [{ frame }, { origin, code, box }] = [this.tile, this.picked];
    this.#pick(null);
    this.#act(() => (origin === "drawn" ? request("DELETE", `${this.path}/masks/${code}`) : post(`${this.path}/not-text`, { frame, box })));
  }

  #turn(page) {
    this.page = page;
    this.#act();
  }

  #show(open) {
    const was = this.open;
    this.open = open;
    this.#draw();
    // Back on the sheet, the keyboard goes on from the frame that was open.
    if (open === null) this.proofs.children[was].focus();
    else if (was === null) this.bench.focus({ preventScroll: true });
  }

  #toggleSketch() {
    if (this.sketch.active) this.sketch.stop();
    else this.sketch.begin(sizeOf(this.tile), this.large);
    this.#pick(null);
  }

  #pick(mask) {
    this.picked = mask;
    for (const node of this.large.querySelectorAll(".mask")) node.classList.toggle("picked", node.mask === mask);
    const elsewhere = mask?.origin === "spread";
    this.origin.replaceChildren(el("b", {}, mask ? `${ORIGINS[mask.origin]}.` : ""), elsewhere ? " If it is not text, remove it where it was found." : "");
    this.removeTool.hidden = this.removeTool.disabled = !mask || elsewhere;
    this.removeTool.lastChild.data = mask?.origin === "found" ? "It is not text: remove it" : "Remove this mask";
    press(this.drawTool, !this.sketch.help.hidden);
  }

  #draw() {
    this.sketch.stop();
    [this.overview.hidden, this.bench.hidden] = [Boolean(this.tile), !this.tile];
    if (this.tile) this.#drawFrame(this.tile);
    else this.#drawSheet(this.sheet);
  }

  #drawSheet({ tiles, pages, frames }) {
    [this.earlier.disabled, this.later.disabled] = [this.page <= 1, this.page >= pages];
    this.position.textContent = `Page ${this.page} of ${NUMBERS.format(pages)} · ${counted(frames, "frame")}`;
    this.proofs.replaceChildren(...tiles.map((tile, at) =>
      el("button.proof", { onclick: () => this.#show(at), "aria-label": `Frame ${at + 1}`, "data-frame": tile.frame },
        picture(tile, `/api/frames/${tile.frame}/thumbnail`), !tile.scanned && el("span.badge", {}, "not searched yet"))));
  }

  #drawFrame(tile) {
    const large = picture(tile, `/api/frames/${tile.frame}`);
    large.classList.add("large");
    large.append(this.sketch.outline, this.sketch.help);
    large.onpointerdown = (event) => {
      if (event.button !== 0) return;
      this.picked = event.target.mask;
      this.sketch.drag(sizeOf(tile), event);
    };
    this.large.replaceWith(large);
    this.large = large;
    [this.previous.disabled, this.next.disabled] = [this.open === 0, !this.sheet.tiles[this.open + 1]];
    this.pickTool.disabled = !tile.masks.length;
    this.unsearched.hidden = tile.scanned;
    this.#pick(null);
  }
}
