// The voids in 3D: their outermost cells as shaded dots in a depth buffer, which needs no graphics driver.

class Solid {
  constructor(canvas, { shape, cell, kinds }, colours) {
    Object.assign(this, { canvas, shape, cell, turn: 0.6, tilt: 0.45 });
    this.size = shape.map((count, axis) => count * cell[axis]);
    this.colours = ["#000000", ...colours].map((hex) => [1, 3, 5].map((at) => parseInt(hex.slice(at, at + 2), 16)));
    this.context = canvas.getContext("2d");
    const packed = new Blob([Uint8Array.from(atob(kinds), (letter) => letter.charCodeAt(0))]);
    new Response(packed.stream().pipeThrough(new DecompressionStream("deflate"))).arrayBuffer().then((buffer) => {
      this.kinds = new Uint8Array(buffer);
      this.dots = this.findSurface();
      this.draw();
    });
    canvas.addEventListener("pointerdown", (event) => canvas.setPointerCapture(event.pointerId));
    canvas.addEventListener("pointermove", (event) => event.buttons && this.rotate(event.movementX, event.movementY));
    canvas.addEventListener("keydown", (event) => {
      const move = { ArrowLeft: [-20, 0], ArrowRight: [20, 0], ArrowUp: [0, -20], ArrowDown: [0, 20] }[event.key];
      if (move) event.preventDefault(), this.rotate(...move);
    });
    canvas.closest("figure").addEventListener("change", () => this.redraw());
  }

  rotate(right, down) {
    this.turn += right / 120;
    this.tilt = Math.max(-1.57, Math.min(1.57, this.tilt + down / 120));
    this.redraw();
  }

  showSlice(axis, position) {
    this.slice = { axis, position };
    this.redraw();
  }

  redraw() {
    cancelAnimationFrame(this.frame);
    if (this.dots) this.frame = requestAnimationFrame(() => this.draw());
  }

  kindAt(x, y, z) {
    const [nx, ny, nz] = this.shape;
    return x < 0 || y < 0 || z < 0 || x >= nx || y >= ny || z >= nz ? 0 : this.kinds[x + nx * (y + ny * z)];
  }

  // Seven numbers a dot: its cell, its normal and its kind.
  findSurface() {
    const dots = [];
    const [nx, ny, nz] = this.shape;
    for (let z = 0, i = 0; z < nz; z++) for (let y = 0; y < ny; y++) for (let x = 0; x < nx; x++, i++) {
      const kind = this.kinds[i];
      const at = (dx, dy, dz) => this.kindAt(x + dx, y + dy, z + dz) === kind;
      if (!kind || (at(-1, 0, 0) && at(1, 0, 0) && at(0, -1, 0) && at(0, 1, 0) && at(0, 0, -1) && at(0, 0, 1))) continue;
      dots.push(x, y, z, ...this.normalAt(x, y, z), kind);
    }
    return Float32Array.from(dots);
  }

  // The direction in which the cells around spread least. Unlike a gradient, that holds for a sheet one cell thick.
  normalAt(x, y, z) {
    let n = 0, a = 0, b = 0, c = 0, aa = 0, bb = 0, cc = 0, ab = 0, ac = 0, bc = 0;
    for (let w = -2; w <= 2; w++) for (let v = -2; v <= 2; v++) for (let u = -2; u <= 2; u++) {
      if (u * u + v * v + w * w > 6 || !this.kindAt(x + u, y + v, z + w)) continue;
      n++, a += u, b += v, c += w, aa += u * u, bb += v * v, cc += w * w, ab += u * v, ac += u * w, bc += v * w;
    }
    aa += 0.5 - (a * a) / n, bb += 0.5 - (b * b) / n, cc += 0.5 - (c * c) / n;
    ab -= (a * b) / n, ac -= (a * c) / n, bc -= (b * c) / n;
    // Inverse iteration, by the adjugate of the covariance.
    const m = [bb * cc - bc * bc, ac * bc - ab * cc, ab * bc - ac * bb, aa * cc - ac * ac, ab * ac - aa * bc, aa * bb - ab * ab];
    a += 0.3, b += 0.5, c += 0.7;
    for (let step = 0; step < 5; step++) {
      [a, b, c] = [m[0] * a + m[1] * b + m[2] * c, m[1] * a + m[3] * b + m[4] * c, m[2] * a + m[4] * b + m[5] * c];
    }
    const normal = [a / this.cell[0], b / this.cell[1], c / this.cell[2]];
    const length = Math.hypot(...normal) || 1;
    return normal.map((part) => part / length);
  }

  // The cells of one layer, which close the cut.
  cutFace(axis, layer) {
    const dots = [];
    const [first, second] = [0, 1, 2].filter((other) => other !== axis);
    const place = [layer, layer, layer];
    for (place[first] = 0; place[first] < this.shape[first]; place[first]++) {
      for (place[second] = 0; place[second] < this.shape[second]; place[second]++) {
        const kind = this.kindAt(...place);
        if (kind) dots.push(...place, +(axis === 0), +(axis === 1), +(axis === 2), kind);
      }
    }
    return dots;
  }

  draw() {
    const { width, height } = this.canvas;
    const [sin, cos, rise, level] = [Math.sin(this.turn), Math.cos(this.turn), Math.sin(this.tilt), Math.cos(this.tilt)];
    // Rightwards, downwards and away from the eye, with z down the page.
    const rows = [[cos, -sin, 0], [sin * rise, cos * rise, level], [-sin * level, -cos * level, rise]];
    const diagonal = Math.hypot(...this.size);
    const scale = (0.97 * height) / diagonal;
    const project = (point) => rows.map((row, i) =>
      row.reduce((sum, part, axis) => sum + scale * part * (point[axis] - this.size[axis] / 2), [width / 2, height / 2, 0][i]));
    const origin = project(this.cell.map((side) => side / 2));
    const [across, down, away] = rows.map((row) => row.map((part, axis) => scale * part * this.cell[axis]));
    const [dotWidth, dotHeight] = [across, down].map((row) => Math.ceil(0.85 * row.reduce((sum, part) => sum + Math.abs(part), 0)));
    const light = [0, 1, 2].map((axis) => 0.35 * rows[0][axis] + 0.45 * rows[1][axis] + 0.82 * rows[2][axis]);

    const hidden = [...document.querySelectorAll("[data-kind]:not(:checked)")].map((box) => +box.dataset.kind);
    const { axis, position } = this.slice;
    const layer = Math.floor(position / this.cell[axis]);
    const farSide = document.getElementById("cut").checked ? Math.sign(rows[2][axis]) : 0;
    const picture = new ImageData(width, height);
    const pixels = new Uint32Array(picture.data.buffer);
    const depths = new Float32Array(width * height).fill(Infinity);
    for (const dots of farSide ? [this.cutFace(axis, layer), this.dots] : [this.dots]) {
      for (let i = 0; i < dots.length; i += 7) {
        if (hidden.includes(dots[i + 6]) || farSide * (dots[i + axis] - layer) < 0) continue;
        const x = dots[i], y = dots[i + 1], z = dots[i + 2];
        const left = Math.round(origin[0] + across[0] * x + across[1] * y + across[2] * z - dotWidth / 2);
        const top = Math.round(origin[1] + down[0] * x + down[1] * y + down[2] * z - dotHeight / 2);
        const depth = origin[2] + away[0] * x + away[1] * y + away[2] * z;
        const facing = Math.abs(light[0] * dots[i + 3] + light[1] * dots[i + 4] + light[2] * dots[i + 5]);
        const shade = Math.min(1, (0.3 + 0.75 * facing) * (0.82 - (0.9 * depth) / (scale * diagonal)));
        const [red, green, blue] = this.colours[dots[i + 6]];
        const colour = (255 << 24) | ((blue * shade) << 16) | ((green * shade) << 8) | (red * shade);
        for (let row = top; row < top + dotHeight; row++) {
          for (let at = row * width + left, end = at + dotWidth; at < end; at++) {
            if (depth < depths[at]) depths[at] = depth, pixels[at] = colour;
          }
        }
      }
    }
    this.context.putImageData(picture, 0, 0);
    this.drawFrame(project);
    this.canvas.dataset.drawn = +(this.canvas.dataset.drawn ?? 0) + 1;
  }

  // The box behind the voids, the slice's outline over them, and the names of the axes.
  drawFrame(project) {
    const pen = this.context;
    const outline = (axis, position, colour) => {
      pen.beginPath();
      for (const corner of [[0, 0], [1, 0], [1, 1], [0, 1]]) {
        const point = this.size.map((side, other) => (other === axis ? position : side * corner[(other - axis + 2) % 3]));
        pen.lineTo(...project(point).slice(0, 2));
      }
      pen.closePath();
      pen.strokeStyle = colour;
      pen.stroke();
    };
    pen.globalCompositeOperation = "destination-over";
    for (const axis of [0, 1, 2]) for (const end of [0, 1]) outline(axis, end * this.size[axis], "#52616e");
    pen.globalCompositeOperation = "source-over";
    outline(this.slice.axis, this.slice.position, "#ffffffb0");
    Object.assign(pen, { font: "20px system-ui", fillStyle: "#c5d0da", textAlign: "center", textBaseline: "middle" });
    for (const axis of [0, 1, 2]) {
      const tip = this.size.map((side, other) => (other === axis ? 0.9 * side : -0.03 * Math.max(...this.size)));
      if (axis === 2) tip[0] = this.size[0] - tip[0];
      pen.fillText("xyz"[axis], ...project(tip).slice(0, 2));
    }
  }
}
