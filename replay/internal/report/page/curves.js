// Paints the findings, pending pods, evictions and cost over time, and reads them off at a moment.

const AXIS = 24, STRIP = 20, TITLE = 24, PLOT = 44, CURVE = TITLE + PLOT + 4;

const valueAt = (series, time) => series[countWhile(series, ([since]) => since <= time) - 1]?.[1] ?? 0;

// Gives the highest value within each pixel of the plot, so that no peak is lost.
function peaksOf(series) {
  let next = countWhile(series, ([since]) => since <= view.from);
  return Array.from({ length: Math.ceil(plot.width) }, (_, x) => {
    let peak = series[next - 1]?.[1] ?? 0;
    for (const end = timeAt(plot.left + x + 1); series[next]?.[0] <= end; next++) peak = Math.max(peak, series[next][1]);
    return peak;
  });
}

// Counts the displaced pods in each round stretch of time. It follows the query.
function evictionBars() {
  const step = roundTimeOver(4), bars = [];
  for (let from = Math.floor(view.from / step) * step; from <= view.to; from += step) {
    const displaced = displacedBetween(from, from + step - 1);
    bars.push({ from, all: displaced.length, byKarp: displaced.filter((pod) => pod.ending.evicted).length });
  }
  return { step, bars };
}

// Gives a round top for a scale, whose half is whole too.
function ceilingOf(peak) {
  const power = 10 ** Math.floor(Math.log10(Math.max(peak, 1)));
  return [1, 1.2, 1.6, 2, 3, 4, 5, 6, 8, 10].map((n) => Math.round(n * power)).find((top) => top >= peak && top % 2 === 0);
}

// Paints a curve's titles and its scale, and returns the height of a value.
function paintFrame(pen, row, titles, peak, word) {
  const top = AXIS + STRIP + row * CURVE, floor = top + TITLE + PLOT, ceiling = ceilingOf(peak);
  pen.box("card", 0, top + 2, pen.width, TITLE - 6);
  let x = pen.width < 560 ? 6 : plot.left;
  for (const [colour, title, note] of titles) {
    x += pen.text(colour, title, x, top + 11, { weight: 600 }) + 6;
    x += (note ? pen.text("quiet", note, x, top + 11) : 0) + 8;
  }
  for (const share of peak > 0 ? [0, 0.5, 1] : [0]) {
    pen.box("line", plot.left - 4, floor - share * PLOT, plot.width + 4, 1);
    pen.text("quiet", word(share * ceiling), plot.left - 8, floor - share * PLOT, { size: 11, align: "right" });
  }
  return (value) => floor - (value / ceiling) * PLOT;
}

function paintArea(pen, colour, peaks, yOf, alpha) {
  const path = new Path2D();
  peaks.forEach((value, x) => {
    path.lineTo(plot.left + x, yOf(value));
    path.lineTo(plot.left + x + 1, yOf(value));
  });
  Object.assign(pen.context, { strokeStyle: pen.colour(colour), fillStyle: pen.colour(colour), lineWidth: 1.25, lineJoin: "round" });
  pen.context.stroke(path);
  path.lineTo(plot.left + peaks.length, yOf(0));
  path.lineTo(plot.left, yOf(0));
  pen.faintly(alpha, () => pen.context.fill(path));
}

function paintEvictions(pen, row) {
  const { step, bars } = evictionBars(), width = Math.max(xOf(step) - xOf(0) - 1, 1);
  const peak = Math.max(...bars.map((bar) => bar.all)), note = `${peak > 0 ? `per ${duration(step)}` : "none"}${view.query.trim() ? ", filtered" : ""}`;
  const others = bars.some((bar) => bar.all > bar.byKarp);
  const titles = others ? [["text", "Evictions", note], ["evicted", "by karp"], ["displaced", "otherwise displaced"]] : [["evicted", "Evictions", note]];
  const yOf = paintFrame(pen, row, titles, peak, figure);
  pen.inPlot(() => {
    for (const bar of bars) {
      for (const [colour, count] of [["displaced", bar.all], ["evicted", bar.byKarp]]) {
        const height = Math.max(yOf(0) - yOf(count), 1.5);
        if (count > 0) pen.box(colour, xOf(bar.from), yOf(0) - height, width, height);
      }
    }
  });
}

function paintFindings(pen) {
  const any = chart.findings.length > 0;
  pen.text(any ? "blamed" : "quiet", any ? "Findings" : "No findings", 6, AXIS + 10, { weight: 600 });
  const paint = (colour, { from, to }) => pen.box(colour, xOf(from), AXIS + 8, Math.max(xOf(to) - xOf(from), 3), 4);
  pen.inPlot(() => {
    for (const finding of chart.findings) paint(view.finding ? "blamed-starting" : "blamed", finding);
    if (view.finding) paint("blamed", view.finding);
  });
}

function paintCurves() {
  const pen = penFor(byId("curves"), AXIS + STRIP + 3 * CURVE + 6);
  pen.text("quiet", "UTC", 6, 11);
  for (const { x, label } of ticks()) {
    pen.box("line", x, AXIS - 4, 1, pen.height);
    pen.text("quiet", label, Math.min(x, pen.width - 3.6 * label.length), 11, { align: "center" });
  }
  paintFindings(pen);
  const [pending, price, idle] = [chart.pending, chart.price, chart.idle].map(peaksOf);
  paintArea(pen, "pending", pending, paintFrame(pen, 0, [["pending", "Pending pods", `up to ${figure(Math.max(...pending))}`]], Math.max(...pending), figure), 0.16);
  paintEvictions(pen, 1);
  const titles = [["price", "Cost", `up to ${dollars(Math.max(...price))}`], ["idle", "Idle", `up to ${dollars(Math.max(...idle))}`]];
  const yOf = paintFrame(pen, 2, titles, Math.max(...price), dollars);
  paintArea(pen, "price", price, yOf, 0.16);
  paintArea(pen, "idle", idle, yOf, 0.3);
  paintOverlays(pen, AXIS);
}

// Words what the curves show at a time.
function readout(time) {
  const step = roundTimeOver(4), from = Math.floor(time / step) * step, displaced = displacedBetween(from, from + step - 1);
  const byKarp = displaced.filter((pod) => pod.ending.evicted).length, others = displaced.length - byKarp;
  if (chart.gaps?.some(([start, end]) => time > start && time < end)) return [`${stamp(time)} UTC`, "The log has a gap here"];
  return [
    `${stamp(time)} UTC`,
    plural(valueAt(chart.pending, time), "pending pod"),
    `${plural(byKarp, "eviction")}${others ? ` by karp, and ${figure(others)} otherwise displaced,` : ""} in the ${duration(step)} from ${stampAfter(time, from)}`,
    `${dollars(valueAt(chart.price, time))}, of which ${dollars(valueAt(chart.idle, time))} idle`,
    ...chart.findings.filter((each) => time >= each.from && time <= each.to).slice(0, 3).map((each) => `Finding ${each.number}: ${each.kind}`),
  ];
}
