// What the curves and the lanes share: the time axis, and a canvas to paint on.

const MARGIN = 10;
const gutter = () => (scroller.clientWidth < 560 ? 84 : 116);
// Measured once for each painting, since asking the browser is slow.
const plot = { left: 0, width: 1 };

function measure() {
  plot.left = gutter();
  plot.width = Math.max(scroller.clientWidth - plot.left - MARGIN, 1);
}

const xOf = (time) => plot.left + ((time - view.from) / (view.to - view.from)) * plot.width;
const timeAt = (x) => view.from + ((x - plot.left) / plot.width) * (view.to - view.from);
const roundTimeOver = (pixels) => ROUND_TIMES.find((each) => (each / (view.to - view.from)) * plot.width >= pixels) ?? ROUND_TIMES.at(-1);

function ticks() {
  const step = roundTimeOver(72), all = [];
  for (let time = Math.ceil(view.from / step) * step; time <= view.to; time += step) {
    all.push({ x: Math.round(xOf(time)), label: time % DAY === 0 ? stamp(time).slice(0, 10) : stamp(time).slice(11, step < MINUTE ? 19 : 16) });
  }
  return all;
}

// Clears a canvas, and returns it with the page's colours at hand.
function penFor(canvas, height) {
  const width = scroller.clientWidth, scale = window.devicePixelRatio, page = getComputedStyle(document.body);
  Object.assign(canvas, { width: Math.round(width * scale), height: Math.round(height * scale) });
  Object.assign(canvas.style, { width: `${width}px`, height: `${height}px` });
  const context = canvas.getContext("2d"), colours = new Map(), family = page.fontFamily;
  context.scale(scale, scale);
  context.textBaseline = "middle";
  const colour = (name) => colours.get(name) ?? colours.set(name, page.getPropertyValue(`--${name}`)).get(name);
  return {
    context, width, height, colour,
    box(name, x, y, w, h) {
      context.fillStyle = colour(name);
      context.fillRect(x, y, w, h);
    },
    // Returns the text's width.
    text(name, text, x, y, { weight = 400, size = 12, align = "left", room = width } = {}) {
      Object.assign(context, { fillStyle: colour(name), font: `${weight} ${size}px ${family}`, textAlign: align });
      context.fillText(text, x, y, room);
      return context.measureText(text).width;
    },
    faintly(alpha, paint) {
      context.save();
      context.globalAlpha = alpha;
      paint();
      context.restore();
    },
    inPlot(paint) {
      context.save();
      context.beginPath();
      context.rect(plot.left - 2, 0, plot.width + 4, height);
      context.clip();
      paint();
      context.restore();
    },
  };
}

// Paints the gaps in the log, the span that is being dragged over, the evidence's time and the pointer's.
function paintOverlays(pen, top) {
  pen.inPlot(() => {
    pen.faintly(0.3, () => {
      for (const [from, to] of chart.gaps ?? []) pen.box("leaving", xOf(from), top, Math.max(xOf(to) - xOf(from), 2), pen.height);
      if (pointer.drag) pen.box("starting", pointer.drag.from, top, pointer.drag.to - pointer.drag.from, pen.height);
    });
    if (view.moment !== null) for (let y = top; y < pen.height; y += 7) pen.box("text", Math.round(xOf(view.moment)), y, 1, 4);
    if (pointer.time !== null) pen.faintly(0.6, () => pen.box("quiet", Math.round(xOf(pointer.time)), top, 1, pen.height));
  });
}
