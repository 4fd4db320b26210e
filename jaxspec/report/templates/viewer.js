const COLOURS = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00"];
const { height, width, step, wavelengths } = cube;
const bands = wavelengths.length;
const byId = (id) => document.getElementById(id);
const frames = [...document.querySelectorAll(".frame")];
const slider = byId("slider");

function decoded(base64) {
  const text = atob(base64);
  const bytes = new Uint8Array(text.length);
  for (let n = 0; n < text.length; n++) bytes[n] = text.charCodeAt(n);
  return bytes.buffer;
}

const codes = new Uint16Array(decoded(byId("codes").textContent));
const answers = task && new Float32Array(decoded(task.values));

let picks = [];
let clicks = 0;

// NaN where the pixel is masked.
function valueAt(pixel, band) {
  const code = codes[pixel * bands + band];
  return code === cube.masked ? NaN : cube.low[band] + code * cube.unit[band];
}

function drawBand() {
  const band = slider.valueAsNumber;
  const image = new ImageData(width, height);
  for (let pixel = 0; pixel < width * height; pixel++) {
    const value = valueAt(pixel, band);
    image.data.fill(255 * Math.max(value / cube.bright, 0) ** (1 / 2.2), 4 * pixel, 4 * pixel + 3);
    image.data[4 * pixel + 3] = Number.isNaN(value) ? 0 : 255;
  }
  byId("band").getContext("2d").putImageData(image, 0, 0);
  byId("wavelength").textContent = `${+wavelengths[band].toFixed(1)} nm`;
}

// Names come from users' files, so they are only ever set as text.
function element(tag, text, style = "") {
  return Object.assign(document.createElement(tag), { textContent: text, style });
}

function answerAt(pixel) {
  return answers[pixel * task.layers.length + byId("layer").selectedIndex];
}

function drawMap() {
  const [low, high] = task.limits[byId("layer").selectedIndex];
  const last = task.colours.length - 1;
  const image = new ImageData(width, height);
  for (let pixel = 0; pixel < width * height; pixel++) {
    const value = answerAt(pixel);
    if (Number.isNaN(value)) continue;
    const place = task.classes.length ? value : Math.round((last * (value - low)) / (high - low || 1));
    image.data.set([...task.colours[Math.min(Math.max(place, 0), last)], 255], 4 * pixel);
  }
  byId("map").getContext("2d").putImageData(image, 0, 0);
  const colours = task.colours.map((rgb) => `rgb(${rgb})`);
  const ramp = element("i", "", `background: linear-gradient(to right, ${colours})`);
  byId("scale").replaceChildren(...(task.classes.length
    ? task.classes.map((name, n) => element("span", name, `border-left: .8rem solid ${colours[n]}; padding-left: .2rem`))
    : [`${+low.toPrecision(3)}`, ramp, `${+high.toPrecision(3)}`]));
}

function describeAnswer(pixel) {
  const value = task ? answerAt(pixel) : NaN;
  if (Number.isNaN(value)) return "";
  return `; ${byId("layer").value}: ${task.classes[value] ?? +value.toPrecision(3)}`;
}

function ticks(low, high, most) {
  const power = 10 ** Math.floor(Math.log10((high - low) / most));
  const gap = power * [1, 2, 5, 10].find((n) => (high - low) / (n * power) <= most);
  const first = Math.ceil(low / gap);
  const count = Math.floor(high / gap) - first + 1;
  return Array.from({ length: count }, (_, n) => +((first + n) * gap).toPrecision(6));
}

function drawPicks() {
  const band = slider.valueAsNumber;
  const spectra = picks.map((p) => wavelengths.map((_, b) => valueAt(p.row * width + p.col, b)));
  const known = spectra.flat().filter(Number.isFinite);
  const low = Math.min(0, ...known);
  const high = Math.max(...known, cube.bright / 20) * 1.05;
  const right = byId("plot").clientWidth - 16;
  const x = (nm) => 60 + ((nm - wavelengths[0]) / (wavelengths.at(-1) - wavelengths[0])) * (right - 60);
  const y = (value) => 220 - ((value - low) / (high - low)) * 205;

  const parts = [
    ...ticks(low, high, 6).map((value) => `<path d="M60 ${y(value)}H${right}" stroke="#e4e4e4"/>
      <text x="54" y="${y(value) + 4}" text-anchor="end">${value}</text>`),
    ...ticks(wavelengths[0], wavelengths.at(-1), right / 70).map(
      (nm) => `<text x="${x(nm)}" y="238" text-anchor="middle">${nm}</text>`),
    `<text x="${(60 + right) / 2}" y="256" text-anchor="middle">wavelength (nm)</text>`,
    `<text transform="translate(12 118) rotate(-90)" text-anchor="middle">${cube.quantity}</text>`,
    `<path d="M${x(wavelengths[band])} 15V220" stroke="#888" stroke-dasharray="3"/>`,
  ];
  spectra.forEach((spectrum, n) => {
    if (Number.isNaN(spectrum[0])) return;
    const points = spectrum.map((value, b) => `${x(wavelengths[b])},${y(value)}`).join(" ");
    parts.push(`<polyline points="${points}" fill="none" stroke="${picks[n].colour}" stroke-width="2"/>`);
  });
  byId("plot").innerHTML = parts.join("");

  byId("picks").replaceChildren(...picks.map(({ row, col, colour }, n) => {
    const value = spectra[n][band];
    const reading = Number.isNaN(value) ? "masked" : `${+value.toPrecision(4)} at ${byId("wavelength").textContent}`;
    const line = element("li", ` row ${row * step}, column ${col * step}: ${reading}${describeAnswer(row * width + col)}`);
    line.prepend(element("b", "\u25cf", `color: ${colour}`));
    return line;
  }).reverse());
  for (const frame of frames) {
    frame.querySelectorAll("i").forEach((marker) => marker.remove());
    for (const { row, col, colour } of picks) {
      const place = `top: ${(100 * (row + 0.5)) / height}%; left: ${(100 * (col + 0.5)) / width}%`;
      frame.insertAdjacentHTML("beforeend", `<i style="${place}; background: ${colour}"></i>`);
    }
  }
}

function place(pick, row, col) {
  pick.row = Math.min(Math.max(Math.floor(row), 0), height - 1);
  pick.col = Math.min(Math.max(Math.floor(col), 0), width - 1);
  drawPicks();
}

function addPick(row, col) {
  picks = [...picks, { colour: COLOURS[clicks++ % COLOURS.length] }].slice(-COLOURS.length);
  place(picks.at(-1), row, col);
}

for (const frame of frames) {
  frame.addEventListener("click", ({ clientX, clientY }) => {
    const box = frame.getBoundingClientRect();
    addPick(((clientY - box.top) / box.height) * height, ((clientX - box.left) / box.width) * width);
  });
  frame.addEventListener("keydown", (event) => {
    const move = { ArrowUp: [-1, 0], ArrowDown: [1, 0], ArrowLeft: [0, -1], ArrowRight: [0, 1] }[event.key];
    if (!move) return;
    event.preventDefault();
    place(picks.at(-1), picks.at(-1).row + move[0], picks.at(-1).col + move[1]);
  });
}
// All pictures show the same part, which a zoom centres on the last point.
const ports = frames.map((frame) => frame.parentElement);
for (const port of ports) {
  port.addEventListener("scroll", () => ports.forEach((other) => other.scrollTo(port.scrollLeft, port.scrollTop)));
}
byId("zoom").addEventListener("input", ({ target }) => {
  document.body.style.setProperty("--zoom", 2 ** target.valueAsNumber);
  const { row, col } = picks.at(-1);
  for (const port of ports) {
    port.scrollTo(
      ((col + 0.5) / width) * port.scrollWidth - port.clientWidth / 2,
      ((row + 0.5) / height) * port.scrollHeight - port.clientHeight / 2);
  }
});
slider.addEventListener("input", () => {
  drawBand();
  drawPicks();
});
addEventListener("resize", drawPicks);
if (task) {
  byId("layer").addEventListener("change", () => {
    drawMap();
    drawPicks();
  });
  drawMap();
}
drawBand();
addPick(height / 2, width / 2);
