// The form for a stretch of video: its frames, their light, and where the lesion lies.
import { el } from "./dom.js";

const SITES = ["caecum", "ascending colon", "hepatic flexure", "transverse colon", "splenic flexure", "descending colon", "sigmoid colon", "rectum"];
const MAGNIFIED = { unknown: null, yes: true, no: false };

// `draft` is changed in place. `picture` gives a moment's image.
export function stretchForm(draft, { lights, largest, stamp: [patient] }, picture) {
  const field = (label, key, props = {}) => {
    const oninput = ({ target }) => (draft.details[key] = target.value || null);
    const input = el("input", { value: draft.details[key] ?? "", oninput, ...props });
    if (key === "site") input.setAttribute("list", "sites");
    return el("label", {}, label, input);
  };
  // A tag applies to the ticked frames, which at first are all of them.
  const unticked = (draft.unticked ??= []);
  const frames = el(".frames");
  const drawFrames = () => frames.replaceChildren(...draft.frames.map(({ moment, light, magnified }) => {
    const onchange = ({ target }) => (target.checked ? unticked.splice(unticked.indexOf(moment), 1) : unticked.push(moment));
    return el("label.frame", {}, picture(moment), el("input", { type: "checkbox", checked: !unticked.includes(moment), onchange }),
      el("span", {}, light === "unknown" ? "light unknown" : light, magnified !== null && (magnified ? ", magnified" : ", not magnified")));
  }));
  const tag = (label, key, values) => {
    const onchange = ({ target }) => {
      for (const frame of draft.frames) if (!unticked.includes(frame.moment)) frame[key] = values[target.value];
      drawFrames();
    };
    const select = el("select", { onchange, "aria-label": label },
      el("option", { disabled: true, selected: true }, "Set…"), Object.keys(values).map((value) => el("option", { value }, value)));
    // Other ticks may want the same choice again.
    frames.addEventListener("change", () => (select.selectedIndex = 0));
    return el("label", {}, label, select);
  };
  drawFrames();
  return [
    frames,
    el(".fields", {},
      tag("Light of ticked frames", "light", Object.fromEntries(lights.map((light) => [light, light]))),
      tag("Magnified", "magnified", MAGNIFIED),
      field("Site", "site"), field("Size (mm)", "size_mm", { type: "number", min: 0.1, max: largest, step: "any" }),
      field("Jar", "specimen"), field("Patient id", "patient", { placeholder: draft.case ? "unchanged" : (patient ?? "") })),
    el("datalist", { id: "sites" }, SITES.map((value) => el("option", { value }))),
  ];
}
