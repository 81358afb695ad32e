// Line charts, on Chart.js, in the theme's colours.

import { h, number } from "./dom.js";

const COLOURS = 8;
const themed = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();
const compact = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 4 });
const tickText = (value) => (Math.abs(value) >= 1e4 ? compact.format(value).replace("-", "−") : number(value));
const charts = new Set();

export const recolourCharts = () => charts.forEach((chart) => chart.redraw());

// A line is { label, x, y, colour: a number }, and may be faint, dashed, dots, or filled.
function dataset({ label, x, y, colour = 0, faint, dashed, dots, filled }) {
  const ink = dashed ? themed("muted") : themed(`series-${colour % COLOURS}`);
  return {
    label,
    data: x.map((value, place) => ({ x: value, y: y[place] ?? NaN })),
    borderColor: faint ? `${ink}40` : ink,
    backgroundColor: dots ? themed("surface") : `${ink}24`,
    borderWidth: faint ? 1 : 2,
    borderDash: dashed ? [5, 4] : [],
    pointRadius: dots ? 3.5 : x.length < 3 ? 2 : 0,
    showLine: !dots,
    fill: Boolean(filled),
    order: faint ? 2 : dots ? 0 : 1,
  };
}

function axis(title, more) {
  return {
    type: "linear",
    title: { display: true, text: title, color: themed("muted") },
    ticks: { color: themed("muted"), callback: tickText, maxTicksLimit: 8, maxRotation: 0, includeBounds: false },
    grid: { color: themed("grid") },
    border: { color: themed("line") },
    ...more,
  };
}

export function lineChart() {
  const canvas = h("canvas", { role: "img" });
  let chart, shown;
  const self = {
    node: h("div", { class: "chart" }, canvas),
    show(lines, xTitle, yTitle, yRange = {}) {
      shown = [lines, xTitle, yTitle, yRange];
      canvas.ariaLabel = `${yTitle} against ${xTitle.toLowerCase()}`;
      canvas.dataset.points = lines.reduce((sum, line) => sum + line.x.length, 0);
      Chart.defaults.font.family = getComputedStyle(document.body).fontFamily;
      chart ??= new Chart(canvas, { type: "line", options: { maintainAspectRatio: false, animation: false } });
      chart.data.datasets = lines.map(dataset);
      Object.assign(chart.options, {
        parsing: false,
        interaction: { mode: "nearest", intersect: false },
        scales: { x: axis(xTitle, { min: 0, suggestedMax: 1 }), y: axis(yTitle, yRange) },
        plugins: {
          legend: {
            display: lines.filter((line) => line.label).length > 1,
            align: "end",
            onClick: () => {},
            labels: { color: themed("ink"), boxWidth: 14, boxHeight: 2, filter: (item) => item.text },
          },
          tooltip: { callbacks: { label: (item) => `${item.dataset.label ?? yTitle}: ${number(item.parsed.y)}` } },
        },
      });
      chart.update();
      charts.add(self);
    },
    redraw: () => self.show(...shown),
    destroy() {
      chart?.destroy();
      charts.delete(self);
    },
  };
  return self;
}
