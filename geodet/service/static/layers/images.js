// The small pictures that the style names: the hatching, and the marks that the legend shows too.

import { url } from "../api.js";

const MARK_PIXEL_RATIO = 2;

function hatching(size = 12) {
  const data = new Uint8Array(size * size * 4);
  for (let pixel = 0; pixel < size * size; pixel++) {
    const onStripe = (pixel + Math.floor(pixel / size)) % size === 0;
    data.set(onStripe ? [141, 150, 161, 130] : [42, 49, 58, 50], pixel * 4);
  }
  return { width: size, height: size, data };
}

export async function addImage(map, id) {
  if (id === "hatching") return map.addImage(id, hatching());
  const image = Object.assign(new Image(), { src: url`static/layers/${id}.svg` });
  await image.decode();
  if (!map.hasImage(id)) map.addImage(id, image, { pixelRatio: MARK_PIXEL_RATIO });
}
