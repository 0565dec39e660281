// The contact sheet: select a stretch of a video, choose its frames, and make it a case.
import { describe, get, post, request } from "./api.js";
import { button, counted, el, press } from "./dom.js";

const SITES = ["caecum", "ascending colon", "hepatic flexure", "transverse colon", "splenic flexure", "descending colon", "sigmoid colon", "rectum"];
const MAGNIFIED = { unknown: null, yes: true, no: false };

const clock = (time) => `${Math.floor(time / 60)}:${String(Math.floor(time % 60)).padStart(2, "0")}`;

// A long video opens thinned out, so that a procedure fits in a few screens.
const STRIDES = [1, 3, 10];
const MOST_AT_FIRST = 600;

export const create = (data, tell) => new Sheet(data, tell);

class Sheet {
  moments = [];
  cuts = [];
  // The first end of a stretch that is being selected, and then the stretch with its frames.
  anchor = null;
  draft = null;

  stride = 1;

  constructor(data, tell) {
    this.data = data;
    this.tell = tell;
    this.path = `/clips/${data.clip}`;
    this.grid = el(".moments");
    this.panel = el(".panel");
    this.status = el("p", { role: "status" });
    this.loupe = el("img.loupe", { alt: "", hidden: true });
    this.grid.onpointerleave = () => (this.loupe.hidden = true);
    const onkeydown = (event) => {
      event.stopPropagation();
      if (event.key === "Escape") this.#close();
    };
    this.root = el(".contact", { tabIndex: -1, onkeydown }, this.grid, this.loupe, el(".side", {}, this.status, this.panel));
  }

  async update(data, arriving) {
    if (!arriving && String(data.stamp) === String(this.data.stamp)) return;
    this.data = data;
    await this.#attempt("", () => this.#load());
  }

  async #load() {
    Object.assign(this, await get(this.path));
    if (!this.grid.children.length) {
      this.stride = STRIDES.find((stride) => this.moments.length / stride <= MOST_AT_FIRST) ?? STRIDES.at(-1);
      this.grid.append(...this.moments.map((moment, number) => this.#tile(moment, number)));
    }
    this.#draw();
  }

  async #attempt(doing, work) {
    this.root.inert = true;
    this.status.replaceChildren(doing);
    try {
      this.status.replaceChildren((await work()) ?? "");
    } catch (error) {
      this.#warn(describe(error));
    }
    this.root.inert = false;
  }

  // The moment under the pointer, large, in the corner that is furthest from it.
  #magnify(tile) {
    const [place, grid] = [tile, this.grid].map((node) => node.getBoundingClientRect());
    this.loupe.classList.toggle("far", place.left - grid.left < grid.width / 2);
    this.loupe.classList.toggle("low", place.top - grid.top < grid.height / 2);
    Object.assign(this.loupe, { src: tile.firstChild.src, hidden: false });
  }

  // Draw again, keeping this moment where it is on screen.
  #drawAround(number) {
    const top = () => this.grid.children[number].getBoundingClientRect().top;
    const before = top();
    this.#draw();
    this.grid.scrollTop += top() - before;
  }

  #picture(number) {
    return el("img", { loading: "lazy", src: `/api${this.path}/moments/${number}`, alt: "" });
  }

  #tile({ time, usable, frozen }, number) {
    const onclick = (event) => this.#click(number, event.shiftKey);
    const onpointermove = ({ currentTarget }) => this.#magnify(currentTarget);
    return button(`.moment${usable ? "" : ".poor"}`, { onclick, onpointermove, "aria-label": `Moment ${number}` },
      this.#picture(number), el("span", {}, clock(time), frozen && " frozen"), el("b"));
  }

  #click(number, extend) {
    const { draft, anchor } = this;
    const cut = this.cuts.find(({ first, last }) => first <= number && number <= last);
    if (!this.root.matches(":focus-within")) this.root.focus({ preventScroll: true });
    if (anchor !== null) return this.#select(Math.min(anchor, number), Math.max(anchor, number));
    if (draft && extend) {
      const nearerStart = Math.abs(number - draft.first) < Math.abs(number - draft.last) || number < draft.first;
      draft[nearerStart ? "first" : "last"] = number;
      draft.frames = draft.frames.filter(({ moment }) => draft.first <= moment && moment <= draft.last);
    } else if (draft && draft.first <= number && number <= draft.last) {
      const others = draft.frames.filter(({ moment }) => moment !== number);
      const adding = others.length === draft.frames.length && others.length < this.data.mostFrames;
      draft.frames = adding ? [...others, this.#pick(number)].sort((a, b) => a.moment - b.moment) : others;
      if (others.length >= this.data.mostFrames) return this.#warn(`A case has at most ${this.data.mostFrames} frames.`);
    } else if (draft && this.#unsaved(draft)) {
      return this.#warn("Save or cancel this stretch first. Shift-click lengthens it.");
    } else {
      [this.draft, this.anchor] = cut ? [structuredClone(cut), null] : [null, number];
    }
    this.status.replaceChildren();
    this.#draw();
  }

  #unsaved({ unticked, ...draft }) {
    return JSON.stringify(draft) !== JSON.stringify(this.cuts.find((cut) => cut.case === draft.case));
  }

  #warn(text) {
    this.status.replaceChildren(el("span.error", {}, text));
  }

  #pick(moment) {
    return { moment, light: this.data.light, magnified: null };
  }

  async #select(first, last) {
    await this.#attempt("", async () => {
      const best = await post(`${this.path}/suggest`, [first, last]);
      this.anchor = null;
      this.draft = { first, last, frames: best.map((moment) => this.#pick(moment)), details: {} };
      this.#drawAround(first);
    });
    this.panel.querySelector(".fields input")?.focus({ preventScroll: true });
  }

  #close() {
    this.anchor = this.draft = null;
    this.status.replaceChildren();
    this.#draw();
  }

  #save(lesion) {
    if (!this.draft.frames.length) return this.#warn("Click a moment in the stretch to give it a frame.");
    if (![...this.panel.querySelectorAll("input")].every((input) => input.reportValidity())) return;
    return this.#attempt("Taking the frames from the video…", async () => {
      await post(`${this.path}/cuts`, { ...this.draft, lesion });
      this.draft = null;
      await this.#load();
      this.tell(Date.now());
      return "Saved. It is in the readers' queue.";
    });
  }

  #remove() {
    return this.#attempt("", async () => {
      await request("DELETE", `${this.path}/cuts/${this.draft.case}`);
      this.draft = null;
      await this.#load();
      this.tell(Date.now());
      return "Taken out of the queue. It is in the Library, as excluded.";
    });
  }

  #draw() {
    const { draft, anchor } = this;
    const saved = this.cuts.filter((cut) => cut.case !== draft?.case);
    const picked = new Set([...saved, ...(draft ? [draft] : [])].flatMap((cut) => cut.frames.map(({ moment }) => moment)));
    [...this.grid.children].forEach((tile, number) => {
      const cut = saved.find(({ first, last }) => first <= number && number <= last);
      const chosen = number === anchor || (draft && draft.first <= number && number <= draft.last);
      const freeze = this.moments[number].frozen && !this.moments[number - 1]?.frozen;
      tile.hidden = !(chosen || freeze || picked.has(number) || cut?.first === number || number % this.stride === 0);
      press(tile, chosen);
      tile.classList.toggle("cut", Boolean(cut));
      tile.classList.toggle("picked", picked.has(number));
      tile.lastChild.textContent = cut?.first === number ? `Case ${this.cuts.indexOf(cut) + 1}` : "";
    });
    this.panel.replaceChildren(...(draft ? this.#form(draft) : this.#overview()).filter(Boolean));
  }

  #span({ first, last }) {
    return `${clock(this.moments[first].time)} to ${clock(this.moments[last].time)}`;
  }

  #overview() {
    const open = (cut) => {
      this.anchor = null;
      this.draft = structuredClone(cut);
      this.#draw();
      this.grid.children[cut.first].scrollIntoView({ block: "nearest" });
    };
    const thin = (stride) => {
      const onclick = () => {
        const top = this.grid.getBoundingClientRect().top;
        const seen = [...this.grid.children].findIndex((tile) => tile.getBoundingClientRect().bottom > top);
        this.stride = stride;
        this.#draw();
        this.grid.scrollTop += this.grid.children[seen - (seen % stride)].getBoundingClientRect().top - top;
      };
      return button("", { onclick, "aria-pressed": stride === this.stride }, `${stride} s`);
    };
    return [
      el("h3", {}, this.anchor === null ? "Click the first moment of a stretch" : "Now click its last moment"),
      this.anchor === null
        ? el("p.quiet", {}, "What you do not cut stays out of the queue. Dim pictures are blurred or badly lit.")
        : button("", { onclick: () => this.#close() }, "Cancel"),
      el(".tools", {}, "A picture every", STRIDES.map(thin)),
      ...this.cuts.map((cut, place) => {
        const { patient, specimen, site } = cut.details;
        const words = [`Case ${place + 1}`, this.#span(cut), patient, specimen && `jar ${specimen}`, site];
        return button(".entry", { onclick: () => open(cut) }, words.filter(Boolean).join(" · "));
      }),
    ];
  }

  #form(draft) {
    const field = (label, key, props = {}) => {
      const oninput = ({ target }) => (draft.details[key] = target.value || null);
      const input = el("input", { value: draft.details[key] ?? "", oninput, ...props });
      if (key === "site") input.setAttribute("list", "sites");
      return el("label", {}, label, input);
    };
    // A tag applies to the ticked frames, which at first are all of them.
    const unticked = (draft.unticked ??= []);
    const tag = (label, key, values) => {
      const onchange = ({ target }) => {
        for (const frame of draft.frames) if (!unticked.includes(frame.moment)) frame[key] = values[target.value];
        this.#draw();
      };
      const options = Object.keys(values).map((value) => el("option", { value }, value));
      return el("label", {}, label, el("select", { onchange, "aria-label": label }, el("option", { disabled: true, selected: true }, "Set…"), options));
    };
    const frame = ({ moment, light, magnified }) => {
      const onchange = ({ target }) => (target.checked ? unticked.splice(unticked.indexOf(moment), 1) : unticked.push(moment));
      return el("label.frame", {}, this.#picture(moment), el("input", { type: "checkbox", checked: !unticked.includes(moment), onchange }),
        el("span", {}, light === "unknown" ? "light unknown" : light, magnified !== null && (magnified ? ", magnified" : ", not magnified")));
    };
    const action = (label, onclick, tone = "") => button(tone, { onclick }, label);
    return [
      el("h3", {}, `${this.#span(draft)}, ${counted(draft.frames.length, "frame")}`),
      el("p.quiet", {}, "Click in the stretch to add or drop a frame. Shift-click moves its nearer end."),
      el(".frames", {}, draft.frames.map(frame)),
      el(".fields", {},
        tag("Light of ticked frames", "light", Object.fromEntries(this.data.lights.map((light) => [light, light]))),
        tag("Magnified", "magnified", MAGNIFIED),
        field("Site", "site"), field("Size (mm)", "size_mm", { type: "number", min: 0.1, max: this.data.largest, step: "any" }),
        field("Jar", "specimen"), field("Patient id", "patient", { placeholder: draft.case ? "unchanged" : (this.data.stamp[0] ?? "") })),
      el("datalist", { id: "sites" }, SITES.map((value) => el("option", { value }))),
      el(".tools", {},
        draft.case
          ? [action("Save changes", () => this.#save(true), ".primary"), action("Remove case", () => this.#remove())]
          : [action("Lesion", () => this.#save(true), ".primary"), action("Normal mucosa", () => this.#save(false))],
        action("Cancel", () => this.#close())),
    ];
  }
}
