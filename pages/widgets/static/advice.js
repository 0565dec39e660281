// What the model says, in words.
import { el } from "./dom.js";

// No calibrated model is certain, so rounding must not say that it is.
export const percent = (chance) => (chance > 0.99 ? ">99%" : chance < 0.01 ? "<1%" : `${Math.round(100 * chance)}%`);

export const WHY_UNSURE = {
  uncertain: "no class is likely enough",
  unfamiliar: "unlike the frames that it was trained on",
};

// The verdict, and then the other classes by falling probability.
export function inWords({ label, probabilities, unsure }, opinions) {
  const chances = Object.entries(probabilities).sort((a, b) => b[1] - a[1]).map(([name, chance]) => `${name} ${percent(chance)}`);
  if (unsure === "unfamiliar") return [opinions.chip(null, "unsure"), el("span.quiet", {}, ` ${WHY_UNSURE[unsure]}`)];
  const rest = chances.slice(unsure ? 0 : 1).join(", ");
  return [unsure ? opinions.chip(null, "unsure") : opinions.chip(label, chances[0]), el("span.quiet", { title: rest }, ` ${rest}`)];
}
