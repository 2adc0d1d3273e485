// convkit's Node addon on a whole network.
import { ck } from './convkit-network.js';

export { prepare } from './convkit-network.js';

export async function start(threads) {
  await ck.init({ backend: 'native', threads });
  return ck.info().simd;
}
