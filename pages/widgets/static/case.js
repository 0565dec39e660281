// One case to look at, with its readers' boxes.
import { el } from "./dom.js";
import { listen } from "./keys.js";
import { Reel } from "./reel.js";
import { onlyBoxes, Stage } from "./stage.js";

export function create() {
  const stage = new Stage({ editable: false, fullScreen: () => root });
  const root = el(".left.case", {}, stage.root, stage.tools);
  listen(root, () => stage.keys);
  let shown = null;
  const update = (data) => {
    if (shown === (shown = JSON.stringify(data))) return;
    stage.reel?.rest();
    if (!data.frames.length) return stage.say(el("p.quiet", {}, "This case has no frames."));
    stage.open(new Reel(data.frames, data.clip), onlyBoxes(data.boxes));
  };
  return { root, update };
}
