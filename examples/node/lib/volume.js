// Reads a NIfTI volume onto the grid that brain segmentation networks expect.
import { readFile } from 'node:fs/promises';
import * as nifti from 'nifti-reader-js';

/** `DataView`'s name for each of NIfTI's type codes. */
const VOXEL_TYPES = {
  2: 'Uint8',
  4: 'Int16',
  8: 'Int32',
  16: 'Float32',
  64: 'Float64',
  256: 'Int8',
  512: 'Uint16',
  768: 'Uint32',
};
const FIELD_OF_VIEW_MM = 256;

/** The first volume of a .nii or .nii.gz file, scaled to the range 0 to 1. */
export async function readVolume(path) {
  let bytes = new Uint8Array(await readFile(path)).buffer;
  if (nifti.isCompressed(bytes)) bytes = nifti.decompress(bytes);
  if (!nifti.isNIFTI(bytes)) throw new Error(`${path} is not a NIfTI file`);
  const header = nifti.readHeader(bytes);
  const type = VOXEL_TYPES[header.datatypeCode];
  if (!type)
    throw new Error(`${path} has voxels of NIfTI type ${header.datatypeCode}, not plain numbers`);

  const size = header.dims.slice(1, 4);
  const count = size[0] * size[1] * size[2];
  const step = header.numBitsPerVoxel / 8;
  const view = new DataView(nifti.readImage(header, bytes));
  if (!(count > 0 && view.byteLength >= count * step)) throw new Error(`${path} is cut short`);
  const get = view[`get${type}`].bind(view);
  // Of the header's rescaling, only the sign survives the one below.
  const sign = Math.sign(header.scl_slope) || 1;
  const voxels = new Float32Array(count).map(
    (_, i) => sign * get(i * step, header.littleEndian) || 0,
  );
  const least = voxels.reduce((a, b) => Math.min(a, b));
  const range = voxels.reduce((a, b) => Math.max(a, b)) - least || 1;
  return { size, affine: header.affine, voxels: voxels.map((value) => (value - least) / range) };
}

/** The inverse of the upper left 3×3 of a matrix. */
function invert(m) {
  const minor = (r, c) =>
    m[(r + 1) % 3][(c + 1) % 3] * m[(r + 2) % 3][(c + 2) % 3] -
    m[(r + 1) % 3][(c + 2) % 3] * m[(r + 2) % 3][(c + 1) % 3];
  const determinant = m[0][0] * minor(0, 0) + m[0][1] * minor(0, 1) + m[0][2] * minor(0, 2);
  if (!determinant) throw new Error('the volume has no valid orientation');
  return [0, 1, 2].map((r) => [0, 1, 2].map((c) => minor(c, r) / determinant));
}

/**
 * Samples the nearest voxels of a cube of 256 mm around the volume's centre. The result has this
 * `shape`, and its axes run to the front, downwards and to the left, as FreeSurfer's do.
 */
export function conform({ size: [nx, ny, nz], affine, voxels }, shape) {
  const toVoxels = invert(affine);
  const [front, down, left] = [
    [1, 1],
    [2, -1],
    [0, -1],
  ].map(([worldAxis, sign], axis) =>
    toVoxels.map((row) => (row[worldAxis] * sign * FIELD_OF_VIEW_MM) / shape[axis]),
  );
  const centre = [nx >> 1, ny >> 1, nz >> 1];
  const cube = new Float32Array(shape[0] * shape[1] * shape[2]);
  const offset = (index, axis) => index - ((shape[axis] - 1) >> 1);
  for (let row = 0; row < shape[0] * shape[1]; row++) {
    const [a, b] = [offset(Math.floor(row / shape[1]), 0), offset(row % shape[1], 1)];
    const [x0, y0, z0] = centre.map((at, i) => at + a * front[i] + b * down[i]);
    for (let column = 0; column < shape[2]; column++) {
      const c = offset(column, 2);
      const x = Math.round(x0 + c * left[0]);
      const y = Math.round(y0 + c * left[1]);
      const z = Math.round(z0 + c * left[2]);
      if (x < 0 || y < 0 || z < 0 || x >= nx || y >= ny || z >= nz) continue;
      cube[row * shape[2] + column] = voxels[(z * ny + y) * nx + x];
    }
  }
  return cube;
}
