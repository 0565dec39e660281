// The frames of one case: fetched and decoded ahead, so that showing one is only a swap of elements.
import { request } from "./api.js";
import { el } from "./dom.js";

export class Reel {
  #blobs = [];
  #decoding = [];
  canvases = [];

  // Each frame has a path, a width, a height and a light. `clip` is the path of its video, if any.
  constructor(frames, clip = null) {
    this.frames = frames;
    this.clip = clip;
  }

  fetch(number) {
    return (this.#blobs[number] ??= request("GET", this.frames[number].path)
      .then((response) => response.blob())
      .catch((error) => {
        this.#blobs[number] = this.#decoding[number] = null;
        throw error;
      }));
  }

  decode(number) {
    return (this.#decoding[number] ??= this.fetch(number).then(async (blob) => {
      const bitmap = await createImageBitmap(blob, { colorSpaceConversion: "none" });
      const canvas = el("canvas", { width: bitmap.width, height: bitmap.height });
      canvas.getContext("bitmaprenderer", { alpha: false }).transferFromImageBitmap(bitmap);
      return (this.canvases[number] = canvas);
    }));
  }

  // Frees the decoded pixels. The files stay, so going back needs no server.
  rest() {
    for (const canvas of this.canvases.filter(Boolean)) {
      // Emptying a canvas fills a blank bitmap of its size, which takes 10 ms at 1080p.
      canvas.width = canvas.height = 1;
      canvas.getContext("bitmaprenderer").transferFromImageBitmap(null);
    }
    this.canvases = [];
    this.#decoding = [];
  }
}

// First frames first, two at a time: the browser's other connections stay free for saving.
export async function preload(reels) {
  const first = reels.map((reel) => () => reel.decode(0));
  const rest = reels.flatMap((reel) => reel.frames.map((_, number) => () => reel.fetch(number)));
  const steps = [...first, ...rest].values();
  const work = async () => {
    for (const step of steps) await step().catch(() => {});
  };
  await Promise.all([work(), work()]);
}
