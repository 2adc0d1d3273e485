// The entry of a page that uses @ricky0123/vad-web, which is not told what runs its model.
import { MicVAD, NonRealTimeVAD } from '@ricky0123/vad-web';

const RATE = 16000;
const ASSETS = '/tests/ort/node_modules/@ricky0123/vad-web/dist/';

let engine;
function ortConfig({ env }) {
  engine = env.versions.web ?? env.versions.common;
  env.logLevel = 'error';
  env.wasm.wasmPaths = '/tests/ort/node_modules/onnxruntime-web/dist/';
}

/** Two sentences, with silence before, between and after them. */
async function recording(context) {
  const speech = await context.decodeAudioData(await (await fetch('/speech.wav')).arrayBuffer());
  const whole = context.createBuffer(1, 2 * speech.length + 5 * RATE, RATE);
  for (const start of [RATE, speech.length + 3 * RATE]) {
    whole.copyToChannel(speech.getChannelData(0), 0, start);
  }
  return whole;
}

async function segments(samples) {
  const vad = await NonRealTimeVAD.new({ modelURL: `${ASSETS}silero_vad_legacy.onnx`, ortConfig });
  const found = [];
  for await (const { start, end } of vad.run(samples, RATE)) found.push([start, end]);
  return found;
}

/** Hands the microphone's detector each frame, so that both engines see the same ones. */
async function probabilities(samples, model) {
  const found = [];
  const onFrameProcessed = ({ isSpeech }) => found.push(isSpeech);
  const options = { model, baseAssetPath: ASSETS, ortConfig, onFrameProcessed, startOnLoad: false };
  const vad = await MicVAD.new(options);
  vad.frameProcessor.resume();
  for (let at = 0; at + 512 <= samples.length; at += 512) {
    await vad.processFrame(samples.slice(at, at + 512));
  }
  return found;
}

globalThis.detect = async () => {
  const samples = (await recording(new OfflineAudioContext(1, 1, RATE))).getChannelData(0);
  return {
    segments: await segments(samples),
    v5: await probabilities(samples, 'v5'),
    v6: await probabilities(samples, 'v6'),
    engine,
  };
};

/** Plays the recording in place of a microphone, and gives the seconds of the first speech. */
globalThis.listen = async () => {
  const context = new AudioContext({ sampleRate: RATE });
  const source = new AudioBufferSourceNode(context, { buffer: await recording(context) });
  const { stream } = source.connect(context.createMediaStreamDestination());
  const { promise, resolve } = Promise.withResolvers();
  const options = { model: 'v5', baseAssetPath: ASSETS, ortConfig };
  const vad = await MicVAD.new({ ...options, getStream: () => stream, onSpeechEnd: resolve });
  source.start();
  const audio = await promise;
  await vad.destroy();
  return audio.length / RATE;
};
