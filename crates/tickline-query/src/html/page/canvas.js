// What the flame graph, the timeline and the charts share in drawing.

const DARK = matchMedia("(prefers-color-scheme: dark)");

/** A colour of the current theme. @param {string} name */
function themed(name) {
  return getComputedStyle(document.documentElement).getPropertyValue(`--${name}`);
}

/** Draws once `target` has a width, and again when that or the theme changes.
 * @type {(target: HTMLElement, draw: () => void) => void} */
function keepDrawn(target, draw) {
  let width = 0;
  new ResizeObserver(() => {
    if (target.isConnected && width !== target.clientWidth) {
      width = target.clientWidth;
      // Drawing may change the height, which an observer must not do to its own target.
      requestAnimationFrame(draw);
    }
  }).observe(target);
  DARK.addEventListener("change", draw);
}

/** Clears a canvas, for drawing in CSS pixels.
 * @type {(canvas: HTMLCanvasElement, width: number, height: number) => CanvasRenderingContext2D} */
function cleared(canvas, width, height) {
  canvas.style.height = `${height}px`;
  [canvas.width, canvas.height] = [width, height].map((length) => Math.round(length * devicePixelRatio));
  const context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
  context.scale(devicePixelRatio, devicePixelRatio);
  context.font = "11px system-ui, sans-serif";
  context.textBaseline = "middle";
  return context;
}

/** What is sampled is drawn over with these stripes, in the style of `striped`.
 * @param {CanvasRenderingContext2D} context */
function stripes(context) {
  const tile = element("canvas", { width: 6, height: 6 });
  const pen = /** @type {CanvasRenderingContext2D} */ (tile.getContext("2d"));
  pen.fillStyle = "#fff7";
  for (let x = 0; x < tile.width; x++) {
    pen.fillRect(x, tile.height - 1 - x, 1, 1);
  }
  return /** @type {CanvasPattern} */ (context.createPattern(tile, "repeat"));
}

/** @typedef {{x: number, y: number, width: number, height: number}} Box */

/** A box with as much of `text` as fits.
 * @type {(context: CanvasRenderingContext2D, box: Box, text: string, fill: string, ink: string, pattern?: CanvasPattern) => void} */
function drawBox(context, { x, y, width, height }, text, fill, ink, pattern) {
  context.fillStyle = fill;
  context.beginPath();
  context.roundRect(x, y, width > 3 ? width - 1 : width, height - 1, width > 6 ? 2 : 0);
  context.fill();
  if (pattern) {
    context.fillStyle = pattern;
    context.fill();
  }
  const room = width - 9;
  if (room > 18) {
    let length = Math.min(text.length, Math.ceil(room / 3));
    const shown = () => (length < text.length ? `${text.slice(0, length).toWellFormed()}…` : text);
    while (length > 0 && context.measureText(shown()).width > room) {
      length -= Math.ceil(length / 20);
    }
    context.fillStyle = ink;
    context.fillText(shown(), x + 4, y + height / 2);
  }
}
