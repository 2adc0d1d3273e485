// A picture to filter until the user brings one: hills at dusk, with edges at every angle.
const [WIDTH, HEIGHT] = [640, 400];
const HILLS = ['#d9668c', '#9c4a94', '#5b3789', '#2b2463'];

/** A number from 0 to 1 that looks random, and is the same for the same `i`. */
const scatter = (i) => Math.abs(Math.sin(i * 12.9898) * 43758.5453) % 1;

/** The height of hill `layer`'s ridge at `x`. */
function ridge(layer, x) {
  const wave = (length) => Math.abs(Math.sin(x / length + layer * 2.1 + length)) * length;
  return 190 + 46 * layer + (wave(113) + wave(47) + wave(17)) * (0.42 - 0.08 * layer);
}

export function drawScene() {
  const canvas = new OffscreenCanvas(WIDTH, HEIGHT);
  const context = canvas.getContext('2d');
  const fill = (style, trace) => {
    context.fillStyle = style;
    context.beginPath();
    trace();
    context.fill();
  };
  const disc = (style, x, y, radius) =>
    fill(style, () => context.arc(x, y, radius, 0, 2 * Math.PI));
  const polygon = (style, points) =>
    fill(style, () => points.forEach(([x, y]) => context.lineTo(x, y)));

  const sky = context.createLinearGradient(0, 0, 0, 260);
  ['#2d3191', '#b95aa5', '#ffb677'].forEach((colour, i) => sky.addColorStop(i / 2, colour));
  fill(sky, () => context.rect(0, 0, WIDTH, HEIGHT));
  for (let i = 1; i < 70; i++) {
    disc('#fffc', scatter(i) * WIDTH, scatter(i + 99) ** 2 * 150, 0.5 + scatter(i + 7));
  }
  for (const radius of [136, 108, 84]) disc('#ffe2a833', WIDTH / 2, 180, radius);
  disc('#fff1c4', WIDTH / 2, 180, 62);

  HILLS.forEach((colour, layer) => {
    const top = Array.from({ length: WIDTH + 1 }, (_, x) => [x, ridge(layer, x)]);
    polygon(colour, [...top, [WIDTH, HEIGHT], [0, HEIGHT]]);
  });
  for (let tree = 0; tree < 22; tree++) {
    const x = (tree + scatter(tree + 300)) * (WIDTH / 22);
    const tall = 26 + Math.abs(x - WIDTH / 2) * (0.15 + 0.25 * scatter(tree + 400));
    for (let tier = 1; tier <= 5; tier++) {
      const [base, half] = [HEIGHT - tall * (1 - tier / 5), tall * (0.06 + 0.035 * tier)];
      polygon('#090b24', [
        [x, base - tall * 0.38],
        [x + half, base],
        [x - half, base],
      ]);
    }
  }
  // Words give the text detector something to find.
  Object.assign(context, {
    fillStyle: '#fff1c4',
    font: 'bold 26px sans-serif',
    textAlign: 'center',
  });
  context.fillText('Hills at dusk', WIDTH / 2, 62);
  return canvas.transferToImageBitmap();
}
