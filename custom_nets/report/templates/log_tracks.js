// Draws the tracks for a `view`, which is {top, span} in rows.
const HEAD = 52, DETAIL_ROWS = 24000, MOST_BEDS = 150;
const canvas = document.getElementById("log"), pen = canvas.getContext("2d");

function layOut(width, height) {
  const shares = {overview: 7, axis: 5, image: 24, overlay: 24, tadpoles: 16, p10: 12, p21: 7.5, porosity: 7.5};
  const gap = 10, names = Object.keys(shares), total = Object.values(shares).reduce((a, b) => a + b);
  const boxes = {};
  let x = 1;
  for (const name of names) {
    const w = (width - 2 - gap * (names.length - 1)) * shares[name] / total;
    boxes[name] = {x: Math.round(x) + 0.5, y: HEAD + 0.5, w: Math.round(w) - 1, h: height - HEAD - 2};
    x += w + gap;
  }
  return boxes;
}

const yOf = (box, view, row) => box.y + (row - view.top) / view.span * box.h;
const tadpoleX = (box, pick) => box.x + box.w * (log.frame ? (5 + pick.dip) / 100 : pick.azimuth / 360);

function text(words, x, y, align = "center", colour = MUTED, font = "11px") {
  pen.font = `${font} system-ui, sans-serif`;
  Object.assign(pen, {textAlign: align, textBaseline: "middle", fillStyle: colour}).fillText(words, x, y);
}

function stroke(points, colour, width = 1) {
  pen.beginPath();
  for (const [x, y] of points) pen.lineTo(x, y);
  Object.assign(pen, {strokeStyle: colour, lineWidth: width, lineJoin: "round"}).stroke();
}

function fill(colour, x, y, w, h) {
  Object.assign(pen, {fillStyle: colour}).fillRect(x, y, w, h);
}

// `marks` are [share of the width, label]; `paint` is clipped to the box.
function track(box, title, subtitle, marks, paint) {
  text(title, box.x + box.w / 2, 9, "center", INK, "600 13px");
  text(subtitle, box.x + box.w / 2, 25);
  for (const [at, label] of marks) text(label, box.x + at * box.w, HEAD - 8, {0: "left", 1: "right"}[at]);
  pen.save();
  pen.beginPath();
  pen.rect(box.x, box.y, box.w, box.h);
  pen.clip();
  paint();
  pen.restore();
  Object.assign(pen, {strokeStyle: MUTED, lineWidth: 1}).strokeRect(box.x, box.y, box.w, box.h);
}

function depthTicks(box, view) {
  const [first, last] = [view.top, view.top + view.span].map(depthOf);
  const step = Math.max(roundStep((last - first) * 55 / box.h), hasDepth ? 0 : 1), ticks = [];
  const decimals = Math.max(0, -Math.floor(Math.log10(step)));
  for (let i = Math.ceil(first / step); i * step <= last; i++) {
    ticks.push([yOf(box, view, rowOf(i * step)), (i * step).toFixed(decimals)]);
  }
  return ticks;
}

function drawGrid(box, ticks, marks) {
  for (const [y] of ticks) stroke([[box.x, y], [box.x + box.w, y]], LINE);
  for (const [at] of marks) stroke([[box.x + at * box.w, box.y], [box.x + at * box.w, box.y + box.h]], LINE);
}

function drawRows(box, view, image, first, last) {
  if (!image?.naturalWidth) return;
  // Whole pixels leave no seam between tiles.
  const [top, bottom] = [first, last].map(row => Math.round(yOf(box, view, row)));
  pen.imageSmoothingEnabled = box.w < 3 * image.naturalWidth;
  pen.imageSmoothingQuality = "medium";
  pen.drawImage(image, box.x, top, box.w, bottom - top);
}

// Layer 0 is the image, and 1 its mask.
function drawWall(box, view, layer) {
  if (view.span > DETAIL_ROWS) return layer || drawRows(box, view, overview, 0, log.rows);
  const end = Math.min(view.top + view.span, log.rows);
  for (let i = Math.floor(view.top / log.tileRows); i * log.tileRows < end; i++) {
    drawRows(box, view, tile(i)[layer], i * log.tileRows, Math.min((i + 1) * log.tileRows, log.rows));
  }
}

function drawOverlay(box, view, near, shown) {
  drawWall(box, view, 0);
  fill("#ffffff73", box.x, box.y, box.w, box.h);
  if (view.span > DETAIL_ROWS) {
    fill("white", box.x, box.y, box.w, 24);
    return text("Zoom in for the mask and sinusoids", box.x + box.w / 2, box.y + 12, "center", INK);
  }
  pen.globalAlpha = 0.6;
  if (shown.mask) drawWall(box, view, 1);
  pen.globalAlpha = 1;
  const few = near.length < 80;
  for (const pick of [...shown.beds, ...shown.picks ? near : []]) {
    const points = Array.from({length: 49}, (_, i) => [box.x + box.w * i / 48, yOf(box, view, traceRow(pick, i / 48))]);
    if (pick.isBed) stroke(points, log.bedColour, 0.8);
    else stroke(points, pick.set ? log.colours[pick.set] : INK, pick === shown.pick ? 4 : few ? 1.7 : 1);
  }
}

function drawTadpoles(box, view, near, shown) {
  const size = near.length > 400 ? 1.6 : near.length > 100 ? 2.8 : 4;
  for (const pick of [...shown.beds, ...near].filter(pick => pick.azimuth !== null)) {
    const x = tadpoleX(box, pick), y = yOf(box, view, pick.row + 0.5);
    const radius = pick === shown.pick ? 6 : pick.isBed ? Math.min(size, 2.2) : size;
    const colour = pick.isBed ? log.bedColour : log.colours[pick.set], tail = 3.8 * radius, turn = radians(pick.azimuth);
    if (log.frame) stroke([[x, y], [x + tail * Math.sin(turn), y - tail * Math.cos(turn)]], colour, radius / 2.5);
    pen.beginPath();
    pen.arc(x, y, radius, 0, 2 * Math.PI);
    Object.assign(pen, {fillStyle: colour}).fill();
  }
}

function drawCurve(box, view, curve, most) {
  const bars = new Path2D(), blanks = new Path2D(), line = new Path2D();
  curve.values.forEach((value, i) => {
    if (log.edges[i + 1] < view.top - 1 || log.edges[i] > view.top + view.span) return;
    const top = yOf(box, view, log.edges[i]), bottom = yOf(box, view, log.edges[i + 1]), w = box.w * value / most;
    if (value === null) return blanks.rect(box.x, top, box.w, bottom - top);
    bars.rect(box.x, top, w, Math.max(bottom - top, 0.5));
    if (curve.values[i - 1] === null) line.moveTo(box.x + w, top);
    line.lineTo(box.x + w, top);
    line.lineTo(box.x + w, bottom);
  });
  const lineWidth = view.span > DETAIL_ROWS ? 0.5 : 1.6;
  if (curve.line) return Object.assign(pen, {strokeStyle: curve.line, lineWidth}).stroke(line);
  Object.assign(pen, {fillStyle: curve.fill ?? BAR, globalAlpha: 0.8}).fill(bars);
  Object.assign(pen, {fillStyle: log.nullColour, globalAlpha: 1}).fill(blanks);
}

function drawOverview(box, view) {
  const whole = {top: 0, span: log.rows}, half = box.w / 2, [p10] = curves;
  track(box, "Overview", "image, P10", [], () => {
    drawRows({...box, w: half}, whole, overview, 0, log.rows);
    drawCurve({...box, x: box.x + half, w: half}, whole, p10, p10.most);
    Object.assign(pen, {strokeStyle: "white", lineWidth: 3, font: "11px system-ui, sans-serif", textAlign: "right"});
    for (const [y, label] of depthTicks({...box, y: 0, h: box.h / 2}, whole)) {
      const at = Math.max(box.y + 8, Math.min(box.y + 2 * y, box.y + box.h - 7));
      pen.strokeText(label, box.x + box.w - 2, at);
      text(label, box.x + box.w - 2, at, "right", INK);
    }
  });
  const height = Math.max(3, box.h * view.span / log.rows);
  const top = yOf(box, whole, view.top + view.span / 2) - height / 2;
  Object.assign(pen, {strokeStyle: ACCENT, lineWidth: 2}).strokeRect(box.x, top, box.w, height);
}

// `shown` is {mask, picks, bedding, pick}: the layers that are on, and the pick under the pointer.
function drawTracks(width, height, scale, view, shown) {
  Object.assign(canvas, {width: Math.round(width * scale), height: Math.round(height * scale)});
  pen.scale(scale, scale);
  const boxes = layOut(width, height), {axis} = boxes, ticks = depthTicks(axis, view);
  const middle = view.top + view.span / 2;
  const isNear = pick => Math.abs(pick.row - middle) < view.span * 0.52 + pick.amplitude_px, near = picks.filter(isNear);
  const nearBeds = shown.bedding ? beds.filter(isNear) : [];
  shown = {...shown, beds: nearBeds.filter((_, i) => i % Math.ceil(nearBeds.length / MOST_BEDS) === 0)};
  drawOverview(boxes.overview, view);
  text(hasDepth ? `MD, ${log.unit}` : "Row", axis.x + axis.w + 4, 9, "right", INK, "600 13px");
  for (const [y, label] of ticks) {
    text(label, axis.x + axis.w + 2, Math.min(y, height - 6), "right", INK, "12px");
    stroke([[axis.x + axis.w + 5, y], [boxes.image.x, y]], MUTED);
  }
  const degrees = ["0°", "90°", "180°", "270°", "360°"];
  const sides = {north: ["N", "E", "S", "W", "N"], high_side: ["Top", "Right", "Bottom", "Left", "Top"]}[log.reference];
  const quarters = labels => labels.map((label, i) => [i / 4, label]), around = quarters(sides ?? degrees);
  track(boxes.image, "Image", "unrolled wall", around, () => drawWall(boxes.image, view, 0));
  track(boxes.overlay, "Overlay", "mask and fitted sinusoids", around, () => {
    drawOverlay(boxes.overlay, view, near, shown);
  });
  const [title, subtitle, dips] = log.frame
    ? ["Tadpoles", `${log.frame} dip`, [0, 30, 60, 90].map(dip => [(5 + dip) / 100, `${dip}°`])]
    : ["Picks", "apparent azimuth", quarters(degrees).filter((_, i) => i % 2 === 0)];
  track(boxes.tadpoles, title, subtitle, dips, () => {
    drawGrid(boxes.tadpoles, ticks, dips);
    drawTadpoles(boxes.tadpoles, view, near, shown);
  });
  for (const name of ["p10", "p21", "porosity"]) {
    const box = boxes[name], own = curves.filter(curve => curve.track === name), [first, second] = own;
    const most = Math.max(...own.map(curve => curve.most)), marks = [[0, "0"], [1, String(+most.toPrecision(3))]];
    track(box, first.name, first.unit, marks, () => {
      drawGrid(box, ticks, [[0.5]]);
      for (const curve of own) drawCurve(box, view, curve, most);
    });
    if (second) text(`— ${second.name}`, box.x + box.w / 2, HEAD - 8, "center", second.line);
  }
  return {boxes, near};
}
