// Moves through the well, and gives the figures of what is pointed at.
const LEAST_ROWS = 40, REACH_PX = 9, PRINTED = [1080, 860, 2.5];
const [slider, goTo, tip, heading, showMask, showPicks, showBedding] =
  ["depth", "goto", "tip", "shown", "show-mask", "show-picks", "show-bedding"].map(id => document.getElementById(id));
const view = {top: 0, span: 1};
let drawn, pointed, drag, waiting = false, printing = false;

function draw(width = canvas.clientWidth, height = canvas.clientHeight, scale = devicePixelRatio) {
  const shown = {mask: showMask.checked, picks: showPicks.checked, bedding: showBedding.checked, pick: pointed};
  drawn = drawTracks(width, height, scale, view, shown);
}

function redraw() {
  if (!waiting) requestAnimationFrame(() => { waiting = false; if (!printing) draw(); });
  waiting = true;
}

const within = (value, least, most) => Math.max(least, Math.min(value, most));
const place = row => depthOf(row).toFixed(hasDepth ? 2 : 0);
const range = (first, last) => `${hasDepth ? "" : "rows "}${place(first)} to ${place(last)}${hasDepth ? " " + log.unit : ""}`;

// Whether the view changed.
function show(top, span = view.span) {
  const before = {...view};
  view.span = span;
  view.top = within(top, 0, log.rows - span);
  slider.value = log.rows * view.top / (log.rows - span || 1);
  heading.textContent = slider.ariaValueText = range(view.top + 0.5, view.top + span - 0.5);
  pointed = undefined;
  tip.hidden = true;
  redraw();
  return view.top !== before.top || view.span !== before.span;
}

// The whole log has nowhere to move to, so a control that is asked to move it zooms in first.
const movableSpan = () => view.span < log.rows ? view.span : Math.min(log.opening[1], log.rows / 2);

// What lies at the share `anchor` of the height stays there.
function zoom(factor, anchor = 0.5) {
  const span = Math.min(Math.max(view.span * factor, LEAST_ROWS), log.rows);
  show(view.top + anchor * (view.span - span), span);
}

function pickAt(name, x, y) {
  const box = drawn.boxes[name];
  const distance = pick => {
    if (name === "tadpoles") {
      return pick.azimuth === null ? Infinity : Math.hypot(tadpoleX(box, pick) - x, yOf(box, view, pick.row + 0.5) - y);
    }
    const [here, next] = [x, x + 1].map(at => yOf(box, view, traceRow(pick, (at - box.x) / box.w)));
    return Math.abs(here - y) / Math.hypot(1, next - here);
  };
  return drawn.near.filter(pick => distance(pick) < REACH_PX).sort((a, b) => distance(a) - distance(b))[0];
}

function describePick(pick) {
  const plane = (dip, azimuth) => `${dip.toFixed(1)}° towards ${azimuth.toFixed(1)}°`;
  const has = column => (pick[column] ?? null) !== null;
  return [
    (hasDepth ? `${pick["depth_" + log.unit].toFixed(3)} ${log.unit}` : `Row ${pick.row.toFixed(1)}`)
      + (pick.set ? `, set ${pick.set}` : ""),
    has("dip_deg") && `True dip ${plane(pick.dip_deg, pick.azimuth_deg)}`,
    has("apparent_dip_deg") ? `Apparent dip ${plane(pick.apparent_dip_deg, pick.apparent_azimuth_deg)}`
      : `Amplitude ${pick.amplitude_px.toFixed(1)} px, deepest at ${pick.apparent_azimuth_deg.toFixed(1)}°`,
    `Trace aperture ${(pick.aperture_mm ?? pick.aperture_px).toFixed(1)} ${has("aperture_mm") ? "mm" : "px"}`,
    `Coverage ${(100 * pick.coverage).toFixed(0)} %, confidence ${pick.confidence.toFixed(2)}`,
  ];
}

function describeInterval(row) {
  const i = log.edges.findLastIndex((edge, at) => edge <= row && at < log.edges.length - 1);
  const figure = curve => curve.values[i] === null ? "not imaged" : `${+curve.values[i].toPrecision(3)} ${curve.unit}`;
  return [
    range(log.edges[i] + 0.5, log.edges[i + 1] + 0.5),
    ...curves.map(curve => `${curve.line ? "P10, " : ""}${curve.name}: ${figure(curve)}`),
    `Wall imaged: ${(100 * log.density.imaged_share[i]).toFixed(0)} %`,
  ];
}

// The track under the pointer, and the share of its height.
function locate(event) {
  const {offsetX: x, offsetY: y} = event, {axis} = drawn.boxes;
  const [name] = Object.entries(drawn.boxes).find(([, box]) => x >= box.x && x <= box.x + box.w && y >= box.y) ?? [];
  return {name, x, y, down: (y - axis.y) / axis.h};
}

function point({name, x, y, down}) {
  const before = pointed;
  pointed = ["image", "overlay", "tadpoles"].includes(name) ? pickAt(name, x, y) : undefined;
  const onDensity = curves.some(curve => curve.track === name);
  const lines = pointed ? describePick(pointed) : onDensity ? describeInterval(view.top + down * view.span) : [];
  Object.assign(tip, {textContent: lines.filter(Boolean).join("\n"), hidden: !lines.length});
  tip.style.left = `${x + 16 + tip.offsetWidth > canvas.clientWidth ? x - 16 - tip.offsetWidth : x + 16}px`;
  tip.style.top = `${Math.min(y + 12, canvas.clientHeight - tip.offsetHeight)}px`;
  if (pointed !== before) redraw();
}

function move(event) {
  const at = locate(event);
  if (!drag) point(at);
  else if (drag.name === "overview") show(at.down * log.rows - view.span / 2);
  else if (at.down !== drag.down) show(drag.top - (at.down - drag.down) * view.span);
  else point(at);
}

canvas.onpointerdown = event => {
  if (event.button) return;
  drag = {...locate(event), top: view.top};
  canvas.setPointerCapture(event.pointerId);
  move(event);
};
canvas.onpointermove = move;
canvas.onpointerup = canvas.onpointercancel = () => { drag = undefined; };
canvas.onpointerleave = event => { if (event.pointerType === "mouse") point({}); };
canvas.ondblclick = event => {
  const {name, down} = locate(event);
  zoom(0.5, name === "overview" ? 0.5 : within(down, 0, 1));
};
canvas.addEventListener("wheel", event => {
  const pixels = event.deltaY * (event.deltaMode ? 30 : 1);
  if (event.ctrlKey || event.metaKey) zoom(2 ** within(pixels / 100, -0.5, 0.5), within(locate(event).down, 0, 1));
  else if (!show(view.top + pixels * view.span / canvas.clientHeight)) return;  // At either end the page scrolls on.
  event.preventDefault();
}, {passive: false});

canvas.onkeydown = slider.onkeydown = event => {
  const spans = {
    ArrowUp: -0.1, ArrowLeft: -0.1, PageUp: -0.9, Home: -Infinity,
    ArrowDown: 0.1, ArrowRight: 0.1, PageDown: 0.9, End: Infinity,
  };
  const factors = {"+": 0.5, "=": 0.5, "-": 2};
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.key in spans) show(view.top + spans[event.key] * movableSpan(), movableSpan());
  else if (event.key in factors) zoom(factors[event.key]);
  else return;
  event.preventDefault();
};
slider.oninput = () => show(slider.valueAsNumber / log.rows * (log.rows - movableSpan()), movableSpan());
goTo.onchange = () => goTo.value && show(rowOf(goTo.valueAsNumber) - movableSpan() / 2, movableSpan());
document.getElementById("zoom-in").onclick = () => zoom(0.5);
document.getElementById("zoom-out").onclick = () => zoom(2);
document.getElementById("whole").onclick = () => zoom(Infinity);
showMask.onchange = showPicks.onchange = showBedding.onchange = window.onresize = redraw;
window.onbeforeprint = () => { printing = true; draw(...PRINTED); };
window.onafterprint = () => { printing = false; redraw(); };

show(...log.opening);
draw();
