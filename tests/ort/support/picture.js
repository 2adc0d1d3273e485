import sharp from 'sharp';

/** A `sharp` image of black lines of text on white, 48 pixels apart. */
export function pictureOf(lines, width, height) {
  const texts = lines.map((line, i) => `<text x="12" y="${34 + 48 * i}">${line}</text>`);
  const svg = `<svg xmlns="http://www.w3.org/2000/svg" width="${width}" height="${height}"
    font-family="DejaVu Sans, sans-serif" font-size="28">${texts.join('')}</svg>`;
  return sharp(Buffer.from(svg)).flatten({ background: 'white' });
}
