// The panel that puts live sound through a network in an AudioWorklet, and draws both spectra.
import wasmUrl from 'convkit/simd128.wasm?url';
import { download } from '../download.js';
import { latestWins } from '../latest.js';
import workletUrl from '../worklet/main.js?worker&url';
import { $, onFiles, reporting, say } from './dom.js';
import { microphone, soundFile, tune } from './sound-sources.js';

/** The chart in index.html has a logarithmic axis between these frequencies. */
const [LOWEST_HERTZ, HIGHEST_HERTZ] = [100, 10_000];
const POINTS = 300;

const status = $('#sound-status');
/** A promise of the audio graph, from the first sound on. */
let starting;
/** The graph and the source that are playing, if any are. */
let playing;
const inTurn = latestWins((source) => source.stop());

/** Builds source → `before` → `effect` → `after` → speakers. The two analysers only listen. */
async function startGraph() {
  const context = new AudioContext();
  try {
    const wasm = await (await download(wasmUrl, 'the engine')).arrayBuffer();
    await context.audioWorklet.addModule(workletUrl).catch((cause) => {
      throw new Error(`Cannot start the audio worklet: ${cause.message}`, { cause });
    });
    const mono = { channelCount: 1, channelCountMode: 'explicit', outputChannelCount: [1] };
    const effect = new AudioWorkletNode(context, 'effect', mono);
    await new Promise((resolve, reject) => {
      effect.port.onmessage = ({ data: { error } }) =>
        error ? reject(new Error(error)) : resolve();
      effect.port.postMessage({ wasm }, [wasm]);
    });
    effect.onprocessorerror = () => {
      stop();
      starting = undefined;
      say(status, 'The audio worklet failed.', true);
    };
    const [before, after] = [0, 1].map(() => new AnalyserNode(context, { fftSize: 4096 }));
    before.connect(effect).connect(after).connect(context.destination);
    return { context, before, effect, after };
  } catch (error) {
    starting = undefined;
    context.close();
    throw error;
  }
}

function plot(line, analyser) {
  const levels = new Uint8Array(analyser.frequencyBinCount);
  analyser.getByteFrequencyData(levels);
  const binAt = (i) => {
    const hertz = LOWEST_HERTZ * (HIGHEST_HERTZ / LOWEST_HERTZ) ** (i / POINTS);
    return Math.round((hertz * analyser.fftSize) / analyser.context.sampleRate);
  };
  const points = Array.from({ length: POINTS + 1 }, (_, i) => {
    const loudest = Math.max(0, ...levels.subarray(binAt(i), binAt(i + 1) + 1));
    return [i / POINTS, 1 - loudest / 255];
  });
  line.setAttribute('points', ['0,1', ...points, '1,1'].join(' '));
}

function drawSpectra(current) {
  if (playing !== current) return;
  plot($('#sound-before'), current.before);
  plot($('#sound-after'), current.after);
  requestAnimationFrame(() => drawSpectra(current));
}

function applyEffect() {
  playing?.effect.port.postMessage({ effect: $('#effects [aria-pressed=true]').textContent });
}

function stop() {
  playing?.source.stop();
  playing?.source.node.disconnect();
  playing?.context.suspend();
  playing = undefined;
  $('#stop-sound').hidden = true;
}

async function play(openSource) {
  say(status, 'Starting…');
  const graph = await (starting ??= startGraph());
  const source = await inTurn(openSource(graph.context));
  stop();
  playing = { ...graph, source };
  source.node.connect(graph.before);
  graph.context.resume();
  applyEffect();
  drawSpectra(playing);
  $('#stop-sound').hidden = false;
  return `Playing ${source.name}, in blocks of 128 samples. Grey is the network's input, and blue its output.`;
}

export function setUpSound() {
  const start = (openSource) => reporting(status, () => play(openSource));
  $('#play-tune').onclick = () => start(tune);
  $('#microphone').onclick = () => start(microphone);
  onFiles($('#sound'), $('#sound-file'), ([file]) => start((context) => soundFile(context, file)));
  $('#stop-sound').onclick = () => {
    inTurn(); // A source that is still opening is no longer wanted.
    stop();
    say(status, 'Stopped.');
    $('#play-tune').focus();
  };
  for (const button of $('#effects').children) {
    button.onclick = () => {
      for (const each of $('#effects').children) each.ariaPressed = each === button;
      applyEffect();
    };
  }
}
