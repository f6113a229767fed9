// A zoomable timeline. A frame costs a few binary searches per pixel, however many events there are.
"use strict";

(async () => {
  const data = JSON.parse(document.getElementById("timeline-data").textContent);
  const [axis, canvas, tip] = ["axis", "rows", "tip"].map((name) => document.getElementById(`timeline-${name}`));
  const GUTTER = 150;
  const ROW = 22;
  const AXIS = 24;
  const FONT = "11px system-ui, sans-serif";
  const COLOURS = { range: "#7f8fb0", operator: "#9aa7c2", mpi: "#c8508f", api: "#8b93a3", copy: "#55657f", kernel: "#9aa3b5" };
  const UNITS = [[1e9, "s"], [1e6, "ms"], [1e3, "µs"], [1, "ns"]];

  const rows = splitIntoRows(await unpack(data.data));
  let view = { first: 0, last: data.span };
  let drag = null;
  let width = 0;
  let isDrawPending = false;

  async function unpack(text) {
    const deflated = atob(text);
    const bytes = new Uint8Array(deflated.length);
    for (let i = 0; i < bytes.length; i++) bytes[i] = deflated.charCodeAt(i);
    const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"));
    const planes = new Uint8Array(await new Response(stream).arrayBuffer());
    const count = planes.length / 8;
    const joined = new Uint8Array(planes.length);
    for (let plane = 0; plane < 8; plane++) {
      for (let i = 0; i < count; i++) joined[8 * i + plane] = planes[plane * count + i];
    }
    return new Float64Array(joined.buffer);
  }

  // The values are three columns end to end: steps between starts, lengths, and name numbers.
  function splitIntoRows(values) {
    const total = values.length / 3;
    let start = 0;
    return data.rows.map((row) => {
      const [begin, length, name] = [0, 1, 2].map((n) => values.subarray(n * total + start, n * total + start + row.count));
      const busyBefore = new Float64Array(row.count + 1);
      for (let i = 0; i < row.count; i++) {
        if (i) begin[i] += begin[i - 1];
        busyBefore[i + 1] = busyBefore[i] + length[i];
      }
      start += row.count;
      return { ...row, begin, length, name, busyBefore };
    });
  }

  // How many of the row's events begin before this time.
  function countBefore(row, time, low = 0) {
    let high = row.count;
    while (low < high) {
      const middle = (low + high) >>> 1;
      if (row.begin[middle] < time) low = middle + 1;
      else high = middle;
    }
    return low;
  }

  const perPixel = () => (view.last - view.first) / (width - GUTTER);
  const xOf = (time) => GUTTER + (time - view.first) / perPixel();
  const timeAt = (x) => view.first + (x - GUTTER) * perPixel();
  const colourOf = (row, i) => (row.style === "kernel" && data.palette[row.name[i]]) || COLOURS[row.style];

  function timeText(time, resolution = time / 100) {
    const [scale, unit] = UNITS.find(([size]) => Math.max(time, resolution) >= size) ?? UNITS[3];
    const decimals = Math.max(0, Math.ceil(Math.log10(scale / Math.max(resolution, 1))));
    return `${(time / scale).toFixed(decimals)} ${unit}`;
  }

  function drawRow(context, row, top) {
    const step = perPixel();
    let i = Math.max(0, countBefore(row, view.first) - 1);
    while (i < row.count && row.begin[i] <= view.last) {
      const left = Math.max(GUTTER, xOf(row.begin[i]));
      const right = Math.min(width, xOf(row.begin[i] + row.length[i]));
      context.fillStyle = colourOf(row, i);
      if (right < GUTTER) {
        i++;
      } else if (row.length[i] >= step) {
        drawSlice(context, data.shortNames[row.name[i]], left, right, top);
        i++;
      } else {
        // Events thinner than a pixel share it, and its strength shows how much of it they fill.
        let next = Math.max(i + 1, countBefore(row, timeAt(Math.floor(left) + 1), i));
        if (next > i + 1 && row.length[next - 1] >= step) next--;
        context.globalAlpha = Math.min(1, 0.3 + (0.7 * (row.busyBefore[next] - row.busyBefore[i])) / step);
        context.fillRect(Math.floor(left), top + 2, 1, ROW - 4);
        context.globalAlpha = 1;
        i = next;
      }
    }
  }

  function drawSlice(context, label, left, right, top) {
    const size = right - left;
    context.fillRect(left, top + 2, size > 4 ? size - 0.6 : size, ROW - 4);
    const letters = Math.floor((size - 8) / 6.6);
    if (letters < 4) return;
    context.fillStyle = "#fff";
    context.fillText(label.length > letters ? `${label.slice(0, letters - 1)}…` : label, left + 4, top + ROW / 2, size - 8);
  }

  function prepared(target, height) {
    const scale = window.devicePixelRatio || 1;
    Object.assign(target, { width: width * scale, height: height * scale });
    Object.assign(target.style, { width: `${width}px`, height: `${height}px` });
    const context = target.getContext("2d");
    context.scale(scale, scale);
    return Object.assign(context, { font: FONT, textBaseline: "middle" });
  }

  function draw() {
    isDrawPending = false;
    width = Math.max(GUTTER + 100, canvas.parentElement.clientWidth);
    const height = rows.length * ROW;
    const [scale, context] = [prepared(axis, AXIS), prepared(canvas, height)];
    const rough = Math.max(1, 120 * perPixel());
    const power = 10 ** Math.floor(Math.log10(rough));
    const step = power * [1, 2, 5, 10].find((factor) => factor * power >= rough * 0.8);
    scale.fillStyle = "#5b6478";
    context.fillStyle = "#e6e9ef";
    for (let time = Math.ceil(view.first / step) * step; time <= view.last; time += step) {
      const label = time ? timeText(time, step) : "0";
      if (xOf(time) + scale.measureText(label).width < width) scale.fillText(label, xOf(time), AXIS / 2);
      context.fillRect(Math.round(xOf(time)), 0, 1, height);
    }
    const { scrollTop, clientHeight } = canvas.parentElement;
    rows.forEach((row, number) => {
      const top = number * ROW;
      if (top + ROW < scrollTop || top > scrollTop + clientHeight) return;
      context.fillStyle = "#e6e9ef";
      if (row.label) context.fillRect(0, top, width, 1);
      context.fillStyle = "#1d2433";
      context.fillText(row.label, 0, top + ROW / 2, GUTTER - 8);
      drawRow(context, row, top);
    });
    if (drag && !drag.pans) {
      context.fillStyle = "rgba(59, 111, 212, 0.18)";
      context.fillRect(drag.from, 0, drag.to - drag.from, height);
    }
    canvas.dataset.view = `${Math.round(view.first)}:${Math.round(view.last)}`;
  }

  function redraw() {
    if (!isDrawPending) requestAnimationFrame(draw);
    isDrawPending = true;
  }

  function show(first, last) {
    const length = Math.min(data.span, Math.max(20, last - first));
    const start = Math.min(Math.max(0, first), data.span - length);
    view = { first: start, last: start + length };
    redraw();
  }

  function zoom(factor, about) {
    show(about - (about - view.first) * factor, about + (view.last - about) * factor);
  }

  function pan(pixels) {
    show(view.first + pixels * perPixel(), view.last + pixels * perPixel());
  }

  function describe(x, y) {
    const row = rows[Math.floor(y / ROW)];
    const slack = 2 * perPixel();
    const reaches = (i) => i >= 0 && row.begin[i] + row.length[i] >= timeAt(x) - slack;
    const found = row && x >= GUTTER ? [0, slack].map((ahead) => countBefore(row, timeAt(x) + ahead) - 1).find(reaches) : undefined;
    tip.hidden = found === undefined;
    if (tip.hidden) return;
    const name = data.names[row.name[found]];
    const when = `${timeText(row.length[found])}, from ${timeText(row.begin[found], Math.min(perPixel(), row.length[found]))}`;
    tip.textContent = `${name.length > 400 ? `${name.slice(0, 400)}…` : name}\n${when}`;
    tip.style.left = "0";
    tip.style.left = `${Math.max(0, Math.min(x + 14, width - tip.offsetWidth))}px`;
    tip.style.top = `${y + AXIS + 16 - canvas.parentElement.scrollTop}px`;
  }

  function position(event) {
    const box = canvas.getBoundingClientRect();
    return [event.clientX - box.left, event.clientY - box.top];
  }

  canvas.addEventListener("mousedown", (event) => {
    const x = Math.max(GUTTER, position(event)[0]);
    drag = { from: x, to: x, pans: event.shiftKey };
    tip.hidden = true;
  });
  window.addEventListener("mousemove", (event) => {
    const [x, y] = position(event);
    if (!drag) return event.target === canvas ? describe(x, y) : (tip.hidden = true);
    if (drag.pans) pan(drag.to - x);
    drag.to = drag.pans ? x : Math.min(Math.max(GUTTER, x), width);
    redraw();
  });
  window.addEventListener("mouseup", () => {
    if (!drag) return;
    const [from, to] = [drag.from, drag.to].sort((a, b) => a - b);
    if (!drag.pans && to - from > 3) show(timeAt(from), timeAt(to));
    drag = null;
    redraw();
  });
  canvas.addEventListener("wheel", (event) => {
    if (event.ctrlKey || event.metaKey) zoom(Math.exp(event.deltaY / 300), timeAt(position(event)[0]));
    else if (Math.abs(event.deltaX) > Math.abs(event.deltaY)) pan(event.deltaX);
    else return;
    event.preventDefault();
  });
  canvas.addEventListener("keydown", (event) => {
    const middle = (view.first + view.last) / 2;
    const keys = { w: () => zoom(0.7, middle), s: () => zoom(1 / 0.7, middle), a: () => pan(-100), d: () => pan(100) };
    keys[event.key]?.();
  });
  canvas.addEventListener("dblclick", () => show(0, data.span));
  canvas.parentElement.addEventListener("scroll", redraw);
  window.addEventListener("resize", redraw);
  draw();
})();
