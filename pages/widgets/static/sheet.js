// The contact sheet: select a stretch of a video, choose its frames, and make it a case.
import { describe, get, post, request } from "./api.js";
import { button, counted, el, press } from "./dom.js";

const SITES = ["caecum", "ascending colon", "hepatic flexure", "transverse colon", "splenic flexure", "descending colon", "sigmoid colon", "rectum"];
const MAGNIFIED = { unknown: null, yes: true, no: false };

const clock = (time) => `${Math.floor(time / 60)}:${String(Math.floor(time % 60)).padStart(2, "0")}`;

export const create = (data) => new Sheet(data);

class Sheet {
  moments = [];
  cuts = [];
  // The first end of a stretch that is being selected, and then the stretch with its frames.
  anchor = null;
  draft = null;

  constructor(data) {
    this.data = data;
    this.path = `/clips/${data.clip}`;
    this.grid = el(".moments");
    this.panel = el(".panel");
    this.status = el("p", { role: "status" });
    this.root = el(".contact", {}, this.grid, el(".side", {}, this.panel, this.status));
  }

  async update(data, arriving) {
    if (!arriving && String(data.stamp) === String(this.data.stamp)) return;
    this.data = data;
    await this.#attempt("", () => this.#load());
  }

  async #load() {
    Object.assign(this, await get(this.path));
    if (!this.grid.children.length) this.grid.append(...this.moments.map((moment, number) => this.#tile(moment, number)));
    this.#draw();
  }

  async #attempt(doing, work) {
    this.root.inert = true;
    this.status.replaceChildren(doing);
    try {
      this.status.replaceChildren((await work()) ?? "");
    } catch (error) {
      this.status.replaceChildren(el("span.error", {}, describe(error)));
    }
    this.root.inert = false;
  }

  #picture(number) {
    return el("img", { loading: "lazy", src: `/api${this.path}/moments/${number}`, alt: "" });
  }

  #tile({ time, usable, frozen }, number) {
    return button(`.moment${usable ? "" : ".poor"}`, { onclick: (event) => this.#click(number, event.shiftKey), "aria-label": `Moment ${number}` },
      this.#picture(number), el("span", {}, clock(time), frozen && " frozen"), el("b"));
  }

  #click(number, extend) {
    const { draft, anchor } = this;
    const cut = this.cuts.find(({ first, last }) => first <= number && number <= last);
    if (anchor !== null) return this.#select(Math.min(anchor, number), Math.max(anchor, number));
    if (draft && extend) {
      const nearerStart = Math.abs(number - draft.first) < Math.abs(number - draft.last) || number < draft.first;
      draft[nearerStart ? "first" : "last"] = number;
      draft.frames = draft.frames.filter(({ moment }) => draft.first <= moment && moment <= draft.last);
    } else if (draft && draft.first <= number && number <= draft.last) {
      const others = draft.frames.filter(({ moment }) => moment !== number);
      const adding = others.length === draft.frames.length && others.length < this.data.mostFrames;
      draft.frames = adding ? [...others, this.#pick(number)].sort((a, b) => a.moment - b.moment) : others;
    } else {
      [this.draft, this.anchor] = cut ? [structuredClone(cut), null] : [null, number];
    }
    this.status.replaceChildren();
    this.#draw();
  }

  #pick(moment) {
    return { moment, light: this.data.light, magnified: null };
  }

  #select(first, last) {
    return this.#attempt("", async () => {
      const best = await post(`${this.path}/suggest`, [first, last]);
      this.anchor = null;
      this.draft = { first, last, frames: best.map((moment) => this.#pick(moment)), details: {} };
      this.#draw();
    });
  }

  #close() {
    this.anchor = this.draft = null;
    this.#draw();
  }

  #save(lesion) {
    if (!this.draft.frames.length) return this.status.replaceChildren(el("span.error", {}, "Click a moment in the stretch to give it a frame."));
    return this.#attempt("Taking the frames from the video…", async () => {
      await post(`${this.path}/cuts`, { ...this.draft, lesion });
      this.draft = null;
      await this.#load();
      return "Saved. It is in the readers' queue.";
    });
  }

  #remove() {
    return this.#attempt("", async () => {
      await request("DELETE", `${this.path}/cuts/${this.draft.case}`);
      this.draft = null;
      await this.#load();
      return "Taken out of the queue. It is in the Library, as excluded.";
    });
  }

  #draw() {
    const { draft, anchor } = this;
    const saved = this.cuts.filter((cut) => cut.case !== draft?.case);
    const picked = new Set([...saved, ...(draft ? [draft] : [])].flatMap((cut) => cut.frames.map(({ moment }) => moment)));
    [...this.grid.children].forEach((tile, number) => {
      const cut = saved.find(({ first, last }) => first <= number && number <= last);
      press(tile, number === anchor || (draft && draft.first <= number && number <= draft.last));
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
      this.grid.children[cut.first].scrollIntoView({ block: "center" });
      this.#click(cut.first);
    };
    return [
      el("h3", {}, this.anchor === null ? "Click the first moment of a stretch" : "Now click its last moment"),
      this.anchor === null
        ? el("p.quiet", {}, "Each picture is the best of one second. What you do not cut stays out of the queue.")
        : button("", { onclick: () => this.#close() }, "Cancel"),
      ...this.cuts.map((cut, place) => {
        const { specimen, site } = cut.details;
        const words = [`Case ${place + 1}`, this.#span(cut), specimen && `jar ${specimen}`, site];
        return button(".entry", { onclick: () => open(cut) }, words.filter(Boolean).join(" · "));
      }),
    ];
  }

  #form(draft) {
    const field = (label, key, props = {}) => {
      const oninput = ({ target }) => (draft.details[key] = target.value || null);
      const input = el("input", { value: draft.details[key] ?? "", oninput, onkeydown: (event) => event.stopPropagation(), ...props });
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
      return el("label", {}, label, el("select", { onchange }, el("option", { disabled: true, selected: true }, "Set…"), options));
    };
    const frame = ({ moment, light, magnified }) => {
      const onchange = ({ target }) => (target.checked ? unticked.splice(unticked.indexOf(moment), 1) : unticked.push(moment));
      return el("label.frame", {}, this.#picture(moment), el("input", { type: "checkbox", checked: !unticked.includes(moment), onchange }),
        el("span", {}, light === "unknown" ? "light unknown" : light, magnified && ", magnified"));
    };
    const action = (label, onclick, tone = "") => button(tone, { onclick }, label);
    return [
      el("h3", {}, `${this.#span(draft)}, ${counted(draft.frames.length, "frame")}`),
      el("p.quiet", {}, "Click in the stretch to add or drop a frame. Shift-click moves its nearer end."),
      el(".frames", {}, draft.frames.map(frame)),
      el(".fields", {},
        tag("Light of the ticked", "light", Object.fromEntries(this.data.lights.map((light) => [light, light]))),
        tag("Magnified", "magnified", MAGNIFIED),
        field("Site", "site"), field("Size (mm)", "size_mm", { type: "number", min: 0, step: "any" }),
        field("Jar", "specimen"), field("Patient id", "patient", { placeholder: this.data.stamp[0] ?? "" })),
      el("datalist", { id: "sites" }, SITES.map((value) => el("option", { value }))),
      el(".tools", {},
        draft.case
          ? [action("Save changes", () => this.#save(true), ".primary"), action("Remove case", () => this.#remove())]
          : [action("Lesion", () => this.#save(true), ".primary"), action("Normal mucosa", () => this.#save(false))],
        action("Cancel", () => this.#close())),
    ];
  }
}
