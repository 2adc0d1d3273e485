// Teaches a stock image classifier your own classes: it trains a new head on the backbone's
// features, and saves both as one ONNX file.
//
//   npm run new-head -- model.onnx FOLDER --features NAME [--out out/classifier.onnx]
//
// FOLDER has a folder of PNG or JPEG pictures for each class. NAME is a value of the model from
// before its own head; `npx --no convkit check model.onnx --values` lists the names. The model takes
// `[N, 3, height, width]` with ImageNet's normalisation, as torchvision's do.
import { mkdir, readdir, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { parseArgs } from 'node:util';
import * as ck from 'convkit';
import sharp from 'sharp';
import { runExample, showProgress } from './lib/terminal.js';

const MEAN = [0.485, 0.456, 0.406];
const DEVIATION = [0.229, 0.224, 0.225];
const USUAL_SIDE = 224;
const STEPS = 200;

/** The names of the classes, and each picture's path and class number. */
async function listPictures(folder) {
  const entries = await readdir(folder, { withFileTypes: true });
  const classes = entries.filter((entry) => entry.isDirectory()).map(({ name }) => name);
  if (classes.length < 2) throw new Error(`${folder} must have a folder for each class`);
  const pictures = [];
  for (const [label, name] of classes.sort().entries()) {
    const files = (await readdir(join(folder, name))).filter((file) =>
      /\.(png|jpe?g)$/i.test(file),
    );
    if (files.length === 0) throw new Error(`${join(folder, name)} has no PNG or JPEG`);
    pictures.push(...files.map((file) => ({ path: join(folder, name, file), label })));
  }
  return { classes, pictures };
}

async function readPicture(path, [, , height, width]) {
  const photo = sharp(path, { autoOrient: true }).flatten({ background: 'white' });
  const bytes = await photo.resize(width, height).toColourspace('srgb').raw().toBuffer();
  const values = Float32Array.from(
    bytes,
    (byte, i) => (byte / 255 - MEAN[i % 3]) / DEVIATION[i % 3],
  );
  return ck.scope(() => ck.tensor(values, [1, height, width, 3]).permute([0, 3, 1, 2]));
}

/** A row of features for each image. Where the backbone gives maps, it is their means. */
function describe(backbone, images) {
  const [features] = Object.values(backbone.run({ [backbone.inputs[0].name]: images }));
  return features.shape.length === 4 ? ck.mean(features, { axes: [2, 3] }) : features;
}

const classify = (head, features) => ck.add(ck.matmul(features, head.weight), head.bias);

function trainHead(features, labels, classes) {
  const head = { weight: ck.zeros([features.shape[1], classes]), bias: ck.zeros([classes]) };
  const optimizer = ck.adam(head, { learningRate: 0.01, weightDecay: 0.01 });
  const loss = () => ck.crossEntropy(classify(head, features), labels);
  for (let step = 0; step < STEPS; step++) {
    ck.scope(() => optimizer.step(ck.valueAndGrad(loss, head).grads));
  }
  return head;
}

await runExample('new-head', async () => {
  const options = {
    features: { type: 'string' },
    out: { type: 'string', default: 'out/classifier.onnx' },
  };
  const { values, positionals } = parseArgs({ options, allowPositionals: true });
  if (positionals.length !== 2 || !values.features) {
    throw new Error('the arguments are model.onnx FOLDER --features NAME');
  }
  const { classes, pictures } = await listPictures(positionals[1]);
  await ck.init();
  const backbone = await ck.loadModel(positionals[0], { outputs: [values.features] });
  const declared = backbone.inputs[0].shape ?? [];
  if (declared.length !== 4) throw new Error('the model must take [N, 3, height, width]');
  const shape = [1, 3, ...declared.slice(2).map((side) => (side > 0 ? side : USUAL_SIDE))];

  // The backbone stays frozen, so each picture passes through it once.
  const rows = [];
  for (const { path } of pictures) {
    const image = await readPicture(path, shape);
    rows.push(ck.scope(() => describe(backbone, image)));
    image.dispose();
    showProgress(rows.length / pictures.length, `${rows.length} pictures`);
  }
  const features = ck.concat(rows, { axis: 0 });
  const labels = ck.tensor(
    pictures.map(({ label }) => label),
    [pictures.length],
    'int64',
  );
  const head = trainHead(features, labels, classes.length);
  const right = ck.sum(ck.equal(ck.argmax(classify(head, features)), labels).cast('float32'));
  console.log(`${right.data()[0]} of the ${pictures.length} training pictures are right`);

  const model = ck.trace(
    ({ image }) => ({ chances: ck.softmax(classify(head, describe(backbone, image))) }),
    { image: ck.zeros(shape) },
    {
      parameters: { 'head.weight': head.weight, 'head.bias': head.bias },
      inputShapes: { image: [declared[0] === 1 ? 1 : 'batch', ...shape.slice(1)] },
    },
  );
  await mkdir(dirname(values.out), { recursive: true });
  await writeFile(values.out, model.save());
  console.log(`wrote ${values.out}, whose classes are ${classes.join(', ')}`);
});
