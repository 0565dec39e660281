// The panels of the schemes that the protocol asks for, and the hint that they lead to.
import { button, el, press } from "./dom.js";
import { cap } from "./keys.js";

const KEYS = {
  nice_colour: "KeyA", nice_vessels: "KeyS", nice_surface: "KeyD", sano: "KeyF",
  wasp_cloud: "KeyG", wasp_border: "KeyH", wasp_shape: "KeyJ", wasp_spots: "KeyK",
  jnet: "KeyI", kudo: "KeyO", paris: "KeyP",
};
const INVITATION = "Findings are optional. Click one, or press its key to step through the choices.";

export class Findings {
  root = el(".findings");
  keys = {};
  values = {};
  #buttons = [];

  constructor({ schemes, notAssessable }, onChange) {
    Object.assign(this, { schemes, notAssessable, onChange });
    this.criterion = el("p.criterion.quiet");
    this.hint = el(".hint", { role: "status" });
  }

  build(fields) {
    this.keys = {};
    this.#buttons = [];
    const asked = Object.values(this.schemes).filter((scheme) => fields.includes(scheme.key));
    this.root.hidden = !asked.length;
    this.root.classList.toggle("crowded", asked.length > 3);
    this.root.replaceChildren(...asked.flatMap((scheme) => this.#panel(scheme)), this.criterion, this.hint);
  }

  // `values` is the caller's record, and is changed in place.
  show(values) {
    this.values = values;
    this.criterion.textContent = INVITATION;
    this.#mark();
    this.showHint(null);
  }

  showHint(hint) {
    this.hint.replaceChildren(
      ...(hint?.lines ?? []).map((line) => el("p", {}, line)),
      ...(hint?.cautions ?? []).map((line) => el("p.caution", {}, line)));
  }

  #panel(scheme) {
    const heading = el("h2", { title: scheme.about }, scheme.name);
    const yesOrNo = scheme.feature[0].option[0].value === "yes";
    if (yesOrNo) return [heading, el(".tiles", {}, scheme.feature.map((feature) => this.#tile(feature)))];
    if (scheme.feature.length > 1) return [heading, ...scheme.feature.map((feature) => this.#row(scheme, feature, feature.name))];
    return [this.#row(scheme, scheme.feature[0], heading)];
  }

  #row(scheme, feature, name) {
    const terse = feature.option.length > 4;
    const choices = this.#choices(feature, (option) => [
      option.drawing && this.#drawing(option),
      el("span", {}, el("b", {}, option.value), !terse && ` ${option.short}`),
    ]);
    return el(".row", { role: "group", "aria-label": `${scheme.name}: ${feature.name}` }, el(".name", {}, name, cap(KEYS[feature.key])), choices);
  }

  #tile(feature) {
    return el(".tile", { role: "group", "aria-label": feature.name },
      el(".name", {}, cap(KEYS[feature.key]), feature.name),
      this.#drawing(feature.option[0]),
      el(".choices", {}, this.#choices(feature, (option) => [option.short])));
  }

  #drawing(option) {
    return el(".drawing", { style: `background-image:url("${option.drawing}")`, title: option.criterion });
  }

  #choices(feature, content) {
    const unable = { value: this.notAssessable, criterion: "Not assessable on these frames" };
    const options = [...feature.option, unable];
    const explain = (option) => (this.criterion.textContent = option ? `${feature.name}: ${option.criterion}` : INVITATION);
    const choose = (option) => {
      if (option) this.values[feature.key] = option.value;
      else delete this.values[feature.key];
      explain(option);
      this.#mark();
      this.onChange();
    };
    const chosen = () => options.findIndex((option) => option.value === this.values[feature.key]);
    this.keys[KEYS[feature.key]] = () => choose(options[chosen() + 1]);
    return options.map((option, n) => {
      const node = button(option === unable ? ".option.unable" : ".option", {
        title: option.criterion,
        onclick: () => choose(n === chosen() ? null : option),
        onpointerenter: () => explain(option),
      }, option === unable ? "n/a" : content(option));
      this.#buttons.push({ node, key: feature.key, value: option.value });
      return node;
    });
  }

  #mark() {
    for (const { node, key, value } of this.#buttons) press(node, this.values[key] === value);
  }
}
