// The panel that trains the digit network, and has it read a drawing.
import { $, coalesced, element, offer, percent, reporting, reveal, say } from './dom.js';
import { setUpPad } from './pad.js';

let training = false;
let trainingEnd = -Infinity;

/** Whether training has used the processor since `time`, a value of `performance.now()`. */
export const hasTrainedSince = (time) => training || trainingEnd > time;

/** The chart in index.html runs from a loss of 10 at its top down three powers of ten. */
const heightOf = (loss) => Math.min(Math.max((1 - Math.log10(loss)) / 3, 0), 1);

function meanUpTo(losses, step) {
  const recent = losses.slice(Math.max(step - 15, Math.ceil(0.75 * step)), step + 1);
  return recent.reduce((a, b) => a + b) / recent.length;
}

function plot(line, losses, steps) {
  const points = losses.map((loss, step) => [step / (steps - 1), heightOf(loss)]);
  line.setAttribute('points', points.join(' '));
}

function showProgress({ losses, steps, rate, accuracy }) {
  const means = losses.map((_, step) => meanUpTo(losses, step));
  plot($('#losses'), losses, steps);
  plot($('#mean-losses'), means, steps);
  $('#step').textContent = `${losses.length}/${steps}`;
  $('#loss').textContent = means.at(-1).toFixed(3);
  $('#rate').textContent = Math.round(rate).toLocaleString('en');
  $('#accuracy').textContent = accuracy === undefined ? '–' : percent(accuracy);
}

function showReading({ image, chances }) {
  $('#seen').getContext('2d').putImageData(image, 0, 0);
  const digit = String(chances?.indexOf(Math.max(...chances)) ?? '?');
  if ($('#digit').value !== digit) $('#digit').value = digit; // A screen reader speaks each write.
  [...$('#chances').children].forEach((bar, i) => {
    const chance = percent(chances?.[i] ?? 0);
    bar.style.setProperty('--chance', chance);
    bar.title = `${i}: ${chance}`;
  });
}

export function setUpDigits(engine) {
  const [status, button] = [$('#digits-status'), $('#train')];
  $('#chances').append(...Array.from({ length: 10 }, (_, digit) => element('li', {}, digit)));

  const read = coalesced(() =>
    reporting(status, async () => showReading(await engine.call('readDrawing', strokes))),
  );
  const strokes = setUpPad(read);

  async function train() {
    say(status, 'Loading the digits…');
    reveal($('#digits .figures'));
    const outcome = await engine.call('train', undefined, (progress) => {
      if (progress.losses.length === 1) say(status, 'Training. You can draw while it learns.');
      showProgress(progress);
      read();
    });
    if (!outcome) return 'Stopped before the digits had loaded.';
    const { seconds, tested, stopped, kept } = outcome;
    $('#save-digits').hidden = false;
    const ending = `${stopped ? 'Stopped after' : 'Trained in'} ${seconds.toFixed(1)} s`;
    if (kept === undefined) {
      return `${ending}. The accuracy is on ${tested.toLocaleString('en')} digits that it has not seen.`;
    }
    $('#accuracy').textContent = percent(kept);
    read();
    return `${ending}. The earlier network was more accurate, so it stays in use.`;
  }

  button.onclick = async ({ detail: clicks }) => {
    if (clicks > 1) return; // The second half of a double click would undo the first.
    if (training) return reporting(status, () => engine.call('stopTraining'));
    [training, button.textContent] = [true, 'Stop'];
    await reporting(status, train);
    [training, button.textContent] = [false, $('#save-digits').hidden ? 'Train' : 'Train again'];
    trainingEnd = performance.now();
  };
  const link = element('a', { download: 'digits.onnx' });
  $('#save-digits').onclick = () =>
    reporting(status, async () => {
      offer(link, new Blob([await engine.call('exportNetwork')]));
      link.click();
    });
}
