// A page that renders sound through processor.js. The server's root is the repository's.

/** Runs on the page. Gives what the processor reports, and the first sample of each block. */
export async function renderInWorklet(compiled) {
  const { onnx } = await import('/tests/js/support/onnx.js');
  const file = onnx({
    inputs: { ẋ: [1, 1, 'time'] },
    outputs: { y: null },
    weights: { w: { shape: [1, 1, 2], data: [10, 1] } },
    nodes: [['Conv', 'ẋ w', 'y', { pads: [1, 0] }]],
  });
  const bytes = await (await fetch('/dist/simd128.wasm')).arrayBuffer();
  const wasm = compiled ? await WebAssembly.compile(bytes) : bytes;

  const audio = new OfflineAudioContext(1, 384, 8000);
  await audio.audioWorklet.addModule('/tests/browser/support/processor.js');
  const node = new AudioWorkletNode(audio, 'filter', { processorOptions: { wasm, file } });
  const report = await new Promise(
    (resolve) => (node.port.onmessage = ({ data }) => resolve(data)),
  );
  const source = new ConstantSourceNode(audio, { offset: 0.5 });
  source.connect(node).connect(audio.destination);
  source.start();
  const sound = (await audio.startRendering()).getChannelData(0);
  return { ...report, samples: [sound[0], sound[128], sound[256]] };
}

export const RENDERED = {
  info: { backend: 'wasm', simd: 'simd128', threads: 1 },
  names: ['é\0😀\ufffd'],
  message: "conv: x must be a Tensor, got 'é'",
  layers: 1,
  // Each block after the first also sees the last sample of the one before it.
  samples: [0.5, 5.5, 5.5],
};
