// The networks that `bench:networks` races. A set lists `[name, function that makes its parent folder]`.
import { existsSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { root, run, say } from '../../../scripts/lib/shell.js';
import { exported, exportersPython, exportWholeHead, PUBLISHED, ZOO } from '../../onnx/exports.js';
import { BENCHMARKS, requireConda } from './setup.js';

const TORCHVISION = [
  'resnet18',
  'mobilenet_v2',
  'mobilenet_v3_small',
  'mobilenet_v3_large',
  'mnasnet0_5',
  'shufflenet_v2_x1_0',
  'efficientnet_b0',
  'regnet_y_400mf',
];
const LARGE = [
  'resnet50',
  'densenet121',
  'convnext_tiny',
  'vit_small',
  'text_encoder',
  'whisper_encoder',
  'vocoder',
];
const KERAS = [
  'MobileNet',
  'MobileNetV2',
  'MobileNetV3Small',
  'MobileNetV3Large',
  'EfficientNetB0',
  'EfficientNetV2B0',
];

export function networksIn(folder) {
  if (!existsSync(folder)) say(`there is no folder of networks at ${folder}`);
  return existsSync(folder) ? readdirSync(folder).map((name) => [name, () => folder]) : [];
}

/** Networks of PyTorch's, or with a `variant`, what ONNX Runtime's quantiser makes of them. */
function fromPyTorch(set, networks, variant) {
  return networks.map((network) => {
    const names = [`${network}-torchscript`, ...(variant ? [`${network}-${variant}`] : [])];
    return [names.at(-1), () => exported(set, names)];
  });
}

function fromKeras(name) {
  const folder = join(root, 'out/networks/keras');
  if (existsSync(join(folder, name, 'about.json'))) return folder;
  const prefix = requireConda('keras', 'python', [
    'tensorflow-cpu',
    'pytorch-cpu',
    'onnx',
    'onnxruntime',
  ]);
  for (const backend of ['tensorflow', 'torch']) {
    const env = { ...process.env, KERAS_BACKEND: backend };
    run(
      join(prefix, 'bin/python'),
      [join(BENCHMARKS, 'models/keras_twins.py'), join(folder, name)],
      { env },
    );
  }
  return folder;
}

function operators() {
  const folder = join(root, 'out/networks/operators');
  if (!existsSync(folder))
    run(exportersPython(), [join(BENCHMARKS, 'models/operators.py'), folder]);
  return networksIn(folder);
}

const published = () => [...networksIn(PUBLISHED), ...networksIn(ZOO)];

export const SETS = {
  published: () => [...published(), ...fromPyTorch('torchvision', TORCHVISION)],
  large: () => fromPyTorch('large', LARGE),
  quantised: () => [
    ...fromPyTorch(
      'quantised',
      ['resnet50', 'resnet18', 'mobilenet_v2', 'squeezenet1_1'],
      'qdq_per_channel',
    ),
    ...fromPyTorch(
      'quantised',
      ['vit_small', 'text_encoder', 'sentence_encoder'],
      'dynamic_matmul',
    ),
  ],
  mobile: () => [
    ...published().filter(([name, parent]) => existsSync(join(parent(), name, 'twin.tflite'))),
    ...KERAS.map((name) => [name, () => fromKeras(name)]),
  ],
  operators,
  'whole-head': () => [['whole-head', exportWholeHead]],
};

/** Makes the networks of a set that `filter` chooses, and gives their folders. */
export function foldersOf(set, filter = '') {
  return set
    .filter(([name]) => new RegExp(filter).test(name))
    .map(([name, parent]) => join(parent(), name))
    .filter((each) => existsSync(join(each, 'about.json')));
}
