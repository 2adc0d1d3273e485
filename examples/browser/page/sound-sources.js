// What the sound panel can play. Each source is `{ node, name, stop }`, and is already playing.

/** Semitones above the A at 220 Hz. */
const TUNE = [0, 3, 7, 12, 7, 3, -2, 5];
const NOTE_SECONDS = 0.4;

function looped(context, buffer, name) {
  const node = new AudioBufferSourceNode(context, { buffer, loop: true });
  node.start();
  return { node, name, stop: () => node.stop() };
}

/** Plucked sawtooth notes, whose many overtones show what a filter does. */
export function tune(context) {
  const { sampleRate } = context;
  const noteLength = Math.round(NOTE_SECONDS * sampleRate);
  const samples = Float32Array.from({ length: TUNE.length * noteLength }, (_, i) => {
    const hertz = 220 * 2 ** (TUNE[Math.floor(i / noteLength)] / 12);
    const seconds = (i % noteLength) / sampleRate;
    return 0.5 * (((hertz * seconds) % 1) - 0.5) * Math.exp(-8 * seconds);
  });
  const buffer = new AudioBuffer({ length: samples.length, sampleRate });
  buffer.copyToChannel(samples, 0);
  return looped(context, buffer, 'a tune');
}

export async function soundFile(context, file) {
  const buffer = await context.decodeAudioData(await file.arrayBuffer()).catch((cause) => {
    const message = `This browser cannot read “${file.name}” as a sound. Try a WAV or an MP3.`;
    throw new Error(message, { cause });
  });
  return looped(context, buffer, file.name);
}

export async function microphone(context) {
  const mediaStream = await navigator.mediaDevices.getUserMedia({ audio: true }).catch((cause) => {
    throw new Error(`Cannot use the microphone: ${cause.message}.`, { cause });
  });
  return {
    node: new MediaStreamAudioSourceNode(context, { mediaStream }),
    name: 'the microphone',
    stop: () => mediaStream.getTracks().forEach((track) => track.stop()),
  };
}
