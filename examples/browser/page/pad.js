// A square to draw on, by pointer or keyboard. A drawing is strokes of `[x, y]` from 0 to 1.
import { strokeAll } from '../strokes.js';
import { $, reveal } from './dom.js';

const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const KEY_STEP = 0.05;

/** Gives the strokes, and calls `onChange` whenever it changes them. */
export function setUpPad(onChange) {
  const pad = $('#pad');
  const context = pad.getContext('2d');
  context.scale(pad.width, pad.height);
  const strokes = [];
  let [pen, down] = [[0.3, 0.2], false];

  function redraw() {
    context.clearRect(0, 0, 1, 1);
    strokeAll(context, strokes, 0.06);
    $('#pad-hint').hidden = strokes.length > 0;
    onChange();
  }

  function moveTo(point) {
    pen = point.map((at) => Math.min(Math.max(at, 0), 1));
    Object.assign($('#pen').style, { left: `${100 * pen[0]}%`, top: `${100 * pen[1]}%` });
    if (!down) return;
    strokes.at(-1).push(pen);
    redraw();
  }

  function setDown(value) {
    down = value;
    $('#pen').classList.toggle('down', down);
    if (down) strokes.push([]);
    moveTo(pen);
  }

  function clear() {
    strokes.length = 0;
    setDown(false);
    redraw();
  }

  const under = (event) => [event.offsetX / pad.clientWidth, event.offsetY / pad.clientHeight];
  pad.onpointerdown = (event) => {
    if (!event.isPrimary || event.button !== 0) return;
    pad.setPointerCapture(event.pointerId);
    pen = under(event);
    setDown(true);
  };
  pad.onpointermove = (event) => {
    if (event.isPrimary && pad.hasPointerCapture(event.pointerId)) moveTo(under(event));
  };
  // Chromium takes a quick stroke for a fling, and would swallow the next tap to stop it.
  pad.addEventListener('touchmove', (event) => event.preventDefault());
  pad.onlostpointercapture = pad.onblur = () => setDown(false);
  pad.onfocus = () => pad.matches(':focus-visible') && reveal(pad);
  pad.onkeydown = (event) => {
    const arrow = ARROWS[event.key];
    if (arrow) moveTo(pen.map((at, axis) => at + KEY_STEP * arrow[axis]));
    else if (event.key === ' ') setDown(!down);
    else if (event.key === 'Delete' || event.key === 'Backspace') clear();
    else return;
    event.preventDefault();
  };
  $('#clear').onclick = clear;
  moveTo(pen);
  return strokes;
}
