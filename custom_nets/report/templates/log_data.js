// The picks, curves and tiles of `log`. Depth is in rows, and the middle of row r is at r + 0.5.
const INK = "#23303b", MUTED = "#5c6b78", LINE = "#d9dfe5", ACCENT = "#d9480f", BAR = "#8aa0b3", PORES = "#0c8599";
const KEPT_TILES = 40;
const rowsOf = table => table.row.map((_, i) => Object.fromEntries(Object.entries(table).map(([k, v]) => [k, v[i]])));
const picks = rowsOf(log.picks), beds = rowsOf(log.beds).map(bed => ({...bed, isBed: true}));
const hasDepth = log.top !== null;
const depthOf = row => hasDepth ? log.top + (row - 0.5) * log.step : row - 0.5;
const rowOf = depth => 0.5 + (hasDepth ? (depth - log.top) / log.step : depth);
const radians = degrees => degrees * Math.PI / 180;
const traceRow = (pick, turn) =>
  pick.row + 0.5 + pick.amplitude_px * Math.cos(2 * Math.PI * turn - radians(pick.apparent_azimuth_deg - log.leftEdge));

function roundStep(least) {
  const decade = 10 ** Math.floor(Math.log10(least));
  return decade * [1, 2, 5, 10].find(factor => factor * decade >= least);
}

// A sliver of an interval can have any density, so it does not set the scale.
function scaleOf(values) {
  const logged = log.density[`logged_${log.unit}`] ?? log.density.logged_rows, full = logged.reduce((a, b) => Math.max(a, b));
  const most = values.reduce((a, value, i) => logged[i] >= full / 2 ? Math.max(a, value) : a, 0) || 1;
  const step = roundStep(most / 5);
  return step * Math.ceil(most / step);
}

const curves = Object.entries({
  [`p10_per_${log.unit}`]: {track: "p10", name: "P10", unit: `per ${log.unit}`},
  p10_per_1000_rows: {track: "p10", name: "P10", unit: "per 1,000 rows"},
  [`p10_corrected_per_${log.unit}`]: {track: "p10", name: "corrected", unit: `per ${log.unit}`, line: ACCENT},
  [`p21_per_${log.unit}`]: {track: "p21", name: "P21", unit: `${log.unit}/${log.unit}²`},
  p21_per_1000_px: {track: "p21", name: "P21", unit: "px/1,000 px²"},
  areal_porosity: {track: "porosity", name: "Porosity", unit: "% of wall", factor: 100, fill: PORES},
}).filter(([column]) => column in log.density).map(([column, curve]) => {
  const values = log.density[column].map(value => value === null ? null : value * (curve.factor ?? 1));
  return {...curve, values, most: scaleOf(values)};
});

const tileTexts = document.querySelectorAll(".tile"), tiles = new Map();
const picture = address => address && Object.assign(new Image(), {onload: () => redraw(), src: address});
const overview = picture(log.overview);

function tile(index) {
  const found = tiles.get(index) ?? JSON.parse(tileTexts[index].textContent).map(picture);
  tiles.delete(index);
  tiles.set(index, found);
  if (tiles.size > KEPT_TILES) tiles.delete(tiles.keys().next().value);
  return found;
}
