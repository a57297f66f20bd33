// The slider through the slices.

const byId = (id) => document.getElementById(id);
const rounded = (value) => Number(value.toPrecision(3)).toLocaleString("en", { maximumSignificantDigits: 3 });
const solid = view.solid && new Solid(byId("solid"), view.solid, view.colours);
const stack = () => view.stacks[byId("axis").selectedIndex];

function showSlice() {
  const { axis, slices, step } = stack();
  const slice = slices[byId("slider").value];
  for (const layer of ["scan", "voids", "unsure"]) {
    const picture = byId(`slice-${layer}`);
    if (slice[layer]) picture.src = slice[layer];
    picture.hidden = layer !== "scan" && !byId(`show-${layer}`)?.checked;
  }
  const inScan = stack().origin + slice.index;
  const position = view.unit === "mm" ? ` (${rounded(inScan * step)} mm)` : "";
  byId("place").textContent = `${"xyz"[axis]} = ${inScan}${position}: porosity ${rounded(100 * slice.porosity)} %.`;
  if (solid) solid.showSlice(axis, (slice.index + 0.5) * step);
}

function showStack() {
  const [width, height] = stack().extent;
  const fitted = (length) => `min(${(100 * length) / width}cqw, ${(100 * length) / height}cqh)`;
  Object.assign(byId("slice").style, { width: fitted(width), height: fitted(height) });
  const decade = 10 ** Math.floor(Math.log10(Math.max(width, height) / 4));
  const bar = decade * [5, 2, 1].find((factor) => factor * decade <= Math.max(width, height) / 3.99);
  byId("scale").style.width = fitted(bar);
  byId("scale").textContent = `${rounded(bar)} ${view.unit}`;
  byId("slider").max = stack().slices.length - 1;
  byId("slider").value = stack().slices.length >> 1;
  byId("slider").disabled = stack().slices.length < 2;
  showSlice();
}

byId("slice-scan").addEventListener("load", ({ target }) => {
  byId("slice").classList.toggle("enlarged", target.width > 1.5 * target.naturalWidth);
});
byId("axis").addEventListener("change", showStack);
for (const id of ["slider", "show-voids", "show-unsure"]) byId(id)?.addEventListener("input", showSlice);
byId("least-sure")?.addEventListener("click", () => {
  byId("slider").value = stack().slices.findIndex((slice) => slice.index === stack().leastSure);
  byId("show-unsure").checked = true;
  showSlice();
});
showStack();
