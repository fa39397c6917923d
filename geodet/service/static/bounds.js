// Bounds are west, south, east and north in degrees. Across 180 degrees, west is greater than east.

const eastwards = (from, to) => (((to - from) % 360) + 360) % 360;

/** Of any GeoJSON geometry that is less than half the world wide. */
export function boundsOf({ coordinates, geometries }) {
  const numbers = (coordinates ?? geometries.map((part) => part.coordinates)).flat(Infinity);
  const [first] = numbers;
  const lons = numbers.filter((_, position) => position % 2 === 0).map((lon) => first + eastwards(first - 180, lon) - 180);
  const lats = numbers.filter((_, position) => position % 2 === 1);
  const least = (values) => values.reduce((a, b) => Math.min(a, b));
  const most = (values) => values.reduce((a, b) => Math.max(a, b));
  return [wrapped(least(lons)), least(lats), wrapped(most(lons)), most(lats)];
}

const wrapped = (lon) => eastwards(-180, lon) - 180;

export const middleOf = ([west, south, east, north]) => [wrapped(west + eastwards(west, east) / 2), (south + north) / 2];

export const contains = ([west, south, east, north], [lon, lat]) =>
  south <= lat && lat <= north && eastwards(west, lon) <= eastwards(west, east);

/** About the zoom at which the bounds have the area of the map. */
export function fillingZoom([west, south, east, north]) {
  const height = (north - south) / Math.cos((south * Math.PI) / 180);
  return Math.log2(360 / Math.max(Math.sqrt(eastwards(west, east) * height), 1e-4));
}
