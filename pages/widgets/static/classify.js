// The Classify page. The file stays in the browser: the server has it only while it answers.
import { percent, WHY_UNSURE } from "./advice.js";
import { describe, sendFile } from "./api.js";
import { button, clock, counted, el, press } from "./dom.js";
import { heatCanvas } from "./heat.js";
import { listen, toolsIn } from "./keys.js";
import { Timeline } from "./timeline.js";

export const create = (data) => new Classify(data);

class Classify {
  file = null;
  result = null;
  #place = 0;
  #sending = null;

  constructor(data) {
    this.data = data;
    this.path = `/studies/${data.study}/classify`;
    this.input = el("input", { type: "file", hidden: true, onchange: () => this.#choose(this.input.files[0]) });
    this.image = el("img", { alt: "", onerror: () => (this.figure.hidden = true), onload: () => this.#shape() });
    this.heat = el(".heat");
    this.figure = el("figure", {}, this.image, this.heat);
    this.caption = el(".caption");
    this.invitation = el(".message", {}, el("p", {}, "Drop or paste a picture, a video or a DICOM file here."),
      button("", { onclick: () => this.input.click() }, "Choose a file"));
    this.timeline = new Timeline(data.classes, (place) => this.#point(place));

    const keys = { ArrowLeft: () => this.#step(-1), ArrowRight: () => this.#step(1) };
    const tool = toolsIn(keys);
    this.submit = tool("Enter", "Submit", "Ask the model", () => this.#submit(), ".tool.go");
    this.clear = tool("KeyX", "Clear", "Take this file away", () => this.#choose(null));
    this.heatTool = tool("KeyU", "Heat map", "Where the model found its evidence", () => press(this.heatTool, !(this.heat.hidden = !this.heat.hidden)));
    press(this.heatTool, true);
    this.keep = button(".tool", { title: "Import this file as a new case", hidden: !data.mayKeep, onclick: () => this.#keep() }, "Keep in the study");
    this.status = el(".remark", { role: "status" });
    this.verdict = el(".said-by-model", { role: "status" });
    this.panels = el(".panels");
    this.root = el(".classify", {
      ondragover: (event) => event.preventDefault(),
      ondrop: (event) => {
        event.preventDefault();
        if (event.dataTransfer.files.length) this.#choose(event.dataTransfer.files[0]);
      },
    },
      el(".left", {}, el(".well", {}, this.invitation, this.figure, this.caption), this.timeline.root,
        el(".tools", {}, this.input, this.submit, this.clear, this.heatTool, this.keep, this.status)),
      el(".result", {}, this.verdict, this.panels, el("p.quiet", {}, data.notice)));
    listen(this.root, () => keys);
    addEventListener("paste", ({ clipboardData: { files } }) => this.root.isConnected && files.length && this.#choose(files[0]));
    this.#choose(null);
  }

  #choose(file) {
    this.#sending?.abort();
    URL.revokeObjectURL(this.image.src);
    [this.file, this.result, this.#sending, this.input.value] = [file ?? null, null, null, ""];
    this.figure.hidden = true;
    if (file?.type.startsWith("image/")) this.image.src = URL.createObjectURL(file);
    else this.image.removeAttribute("src");
    this.invitation.hidden = Boolean(file);
    this.caption.textContent = file?.name ?? "";
    this.heat.replaceChildren();
    this.timeline.show([]);
    this.#draw(file ? "Press Submit." : "Nothing is kept unless you ask.");
  }

  #shape() {
    this.figure.style.setProperty("--shape", this.image.naturalWidth / this.image.naturalHeight);
    this.figure.hidden = false;
  }

  // Resolves to the reply, or to nothing if it failed or the file was cleared meanwhile.
  async #send(path, doing) {
    if (this.file.size > this.data.maxBytes) return this.#draw(el("span.error", {}, `This page takes a file of at most ${this.data.maxBytes / 2 ** 30} GiB.`));
    const sending = (this.#sending = new AbortController());
    this.#draw(doing);
    const reply = await sendFile(path, this.file, sending.signal).catch((error) => ({ error }));
    if (sending.signal.aborted) return;
    this.#sending = null;
    return reply.error ? this.#draw(el("span.error", {}, describe(reply.error))) : reply;
  }

  async #submit() {
    const result = await this.#send(this.path, "Classifying…");
    if (!result) return;
    this.result = result;
    this.timeline.show(result.points);
    this.#point(result.points.findIndex((point) => point.key));
    this.#draw("Nothing was kept.");
  }

  async #keep() {
    const kept = await this.#send(`${this.path}/keep`, "Importing…");
    if (!kept) return;
    this.#draw(kept.cases ? `Kept as ${counted(kept.cases, "new case")}.` : kept.added ? "Kept. Cut it into cases on the Videos page." : "The study already has it.");
    this.keep.disabled = true;
  }

  #step(by) {
    const count = this.result?.points.length;
    if (count > 1) this.#point((this.#place + by + count) % count);
  }

  #point(place) {
    const { points } = this.result;
    const { jpeg, heat, time, label, probabilities, unsure } = points[(this.#place = place)];
    URL.revokeObjectURL(this.image.src);
    this.image.src = `data:image/jpeg;base64,${jpeg}`;
    this.heat.replaceChildren(heatCanvas(heat));
    this.timeline.mark(place);
    const said = `${unsure ? "unsure, nearest " : ""}${label} ${percent(probabilities[label])}`;
    this.caption.textContent = points.length > 1 ? `${time === null ? `Frame ${place + 1}` : clock(time)} · ${said}` : this.file.name;
  }

  #draw(status) {
    const { file, result } = this;
    this.status.replaceChildren(status);
    this.submit.disabled = !file || Boolean(result || this.#sending);
    this.clear.disabled = !file;
    this.heatTool.disabled = !result;
    this.keep.disabled = !result || Boolean(this.#sending);
    this.panels.replaceChildren(...this.data.classes.map(({ value, colour }) => {
      const chance = result?.probabilities[value];
      const top = result?.label === value && !result.unsure;
      return el(top ? ".class.chosen" : ".class", { style: `--class:${colour};--chance:${100 * (chance ?? 0)}%` }, el("b", {}, value),
        chance === undefined ? el("span.quiet", {}, result ? "not trained on" : "") : el("span.chance", {}, percent(chance)));
    }));
    if (!result) return this.verdict.replaceChildren(el("h2.quiet", {}, "No verdict yet"));
    const keys = result.points.filter((point) => point.key).length;
    const notes = [
      `Model ${result.version}${result.points.length > 1 ? `, on ${counted(keys, "key frame")}` : ""}.`,
      result.held_out && "It knows this case, so only the part that did not learn from it was asked.",
    ];
    this.verdict.replaceChildren(
      el("h2", {}, result.unsure ? "unsure" : result.label),
      el("p.warning", {}, result.unsure ? WHY_UNSURE[result.unsure] : ""),
      el("p.quiet", {}, notes.filter(Boolean).join(" ")));
  }
}
