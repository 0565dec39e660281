// A video as a grid of small pictures, one for each moment. It has one tab stop, and arrow keys.
import { button, clock, el, press } from "./dom.js";
import { ARROWS } from "./keys.js";

// A long video opens thinned out, so that a procedure fits in a few screens.
export const STRIDES = [1, 3, 10];
const MOST_AT_FIRST = 600;
// A short one has room for larger pictures.
const FEW = 24;

export class Moments {
  root = el(".moments", { role: "group", "aria-label": "Moments of the video" });
  loupe = el("img.loupe", { alt: "", hidden: true });
  stride = 1;
  #moments = [];
  #stop = null;

  constructor(path, onChoose) {
    Object.assign(this, { path, onChoose });
    for (const type of ["pointerleave", "focusout"]) this.root.addEventListener(type, () => (this.loupe.hidden = true));
    this.root.onkeydown = (event) => this.#walk(event);
  }

  get #tiles() {
    return [...this.root.children];
  }

  picture(number) {
    return el("img", { loading: "lazy", src: `/api${this.path}/moments/${number}`, alt: "" });
  }

  span({ first, last }) {
    return `${clock(this.#moments[first].time)} to ${clock(this.#moments[last].time)}`;
  }

  fill(moments) {
    if (this.#moments.length) return;
    this.#moments = moments;
    this.stride = STRIDES.find((stride) => moments.length / stride <= MOST_AT_FIRST) ?? STRIDES.at(-1);
    this.root.classList.toggle("few", moments.length <= FEW);
    this.root.append(...moments.map(({ time, usable, frozen }, number) =>
      button(usable ? ".moment" : ".moment.poor", {
        tabIndex: -1,
        onclick: (event) => {
          this.#rest(event.currentTarget);
          this.onChoose(number, event.shiftKey);
        },
        onpointermove: ({ currentTarget }) => this.#magnify(currentTarget),
      }, this.picture(number), el("span", {}, clock(time), frozen && " frozen"), el("b"))));
  }

  // `chosen` is the stretch that is being worked on, `cuts` all those that are saved.
  draw(chosen, cuts) {
    const saved = cuts.filter((cut) => cut.case !== chosen?.case);
    const picked = new Set([...saved, chosen].flatMap((cut) => cut?.frames ?? []).map(({ moment }) => moment));
    this.#tiles.forEach((tile, number) => {
      const holds = (stretch) => stretch && stretch.first <= number && number <= stretch.last;
      const cut = saved.find(holds);
      const freeze = this.#moments[number].frozen && !this.#moments[number - 1]?.frozen;
      tile.hidden = !(holds(chosen) || freeze || picked.has(number) || cut?.first === number || number % this.stride === 0);
      press(tile, holds(chosen));
      tile.classList.toggle("cut", Boolean(cut));
      tile.classList.toggle("picked", picked.has(number));
      tile.lastChild.textContent = cut?.first === number ? `Case ${cuts.indexOf(cut) + 1}` : "";
    });
    if (!this.#stop || this.#stop.hidden) this.#rest(this.#tiles[0]);
  }

  // Does something that moves the tiles, and keeps this moment where it is on screen.
  keeping(number, change) {
    const top = () => this.#tiles[number].getBoundingClientRect().top;
    const before = top();
    change();
    this.root.scrollTop += top() - before;
  }

  thin(stride, draw) {
    const { top } = this.root.getBoundingClientRect();
    const seen = this.#tiles.findIndex((tile) => tile.getBoundingClientRect().bottom > top);
    this.stride = stride;
    draw();
    this.root.scrollTop += this.#tiles[seen - (seen % stride)].getBoundingClientRect().top - top;
  }

  reveal(number) {
    this.#tiles[number].scrollIntoView({ block: "nearest" });
  }

  focus() {
    this.#stop?.focus({ preventScroll: true });
  }

  #rest(tile) {
    if (this.#stop) this.#stop.tabIndex = -1;
    if ((this.#stop = tile)) tile.tabIndex = 0;
  }

  #walk(event) {
    const columns = getComputedStyle(this.root).gridTemplateColumns.split(" ").length;
    const [right, down] = ARROWS[event.key] ?? [0, 0];
    const by = right + down * columns;
    if (!by) return;
    event.preventDefault();
    const shown = this.#tiles.filter((tile) => !tile.hidden);
    this.#rest(shown[shown.indexOf(this.#stop) + by] ?? this.#stop);
    this.#stop.focus();
    this.#magnify(this.#stop);
  }

  // The moment that the pointer or the arrows are on, large, in the corner that is furthest from it.
  #magnify(tile) {
    const [place, grid] = [tile, this.root].map((node) => node.getBoundingClientRect());
    this.loupe.classList.toggle("far", place.left - grid.left < grid.width / 2);
    this.loupe.classList.toggle("low", place.top - grid.top < grid.height / 2);
    Object.assign(this.loupe, { src: tile.firstChild.src, hidden: false });
  }
}
