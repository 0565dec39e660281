// A heat map as a canvas, to be stretched over its frame.
import { el } from "./dom.js";

const SIDE = 128;
// From little evidence to much. Blue and green, since mucosa has neither.
const [COOL, HOT] = [[20, 60, 255], [120, 255, 170]];
const MOST_OPAQUE = 0.6;

// `grid` is a square of values from 0 to 255, row by row.
export function heatCanvas(grid) {
  const side = Math.sqrt(grid.length);
  const coarse = new OffscreenCanvas(side, side);
  const cells = new Uint8ClampedArray(grid.flatMap((value) => [value, 0, 0, 255]));
  coarse.getContext("2d").putImageData(new ImageData(cells, side), 0, 0);
  const canvas = el("canvas", { width: SIDE, height: SIDE });
  const context = canvas.getContext("2d", { willReadFrequently: true });
  context.imageSmoothingQuality = "high";
  context.drawImage(coarse, 0, 0, SIDE, SIDE);
  const image = context.getImageData(0, 0, SIDE, SIDE);
  for (let at = 0; at < image.data.length; at += 4) {
    const heat = image.data[at] / 255;
    image.data.set([...COOL.map((cool, n) => cool + (HOT[n] - cool) * heat), 255 * MOST_OPAQUE * heat ** 1.5], at);
  }
  context.putImageData(image, 0, 0);
  return canvas;
}
