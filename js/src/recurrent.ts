// Recurrent layers with PyTorch's weights.
import type {
  GateWeights,
  GruOptions,
  GruResult,
  LstmOptions,
  LstmResult,
} from './generated/types.js';
import { call } from './runtime/engine.js';
import type { Tensor } from './tensor.js';

/** One layer of PyTorch's `GRU`, on `[batch, time, features]`. */
export function gru(x: Tensor, weights: GateWeights, options?: GruOptions): GruResult {
  return call('gru', x, weights, options);
}

/** One layer of PyTorch's `LSTM`, on `[batch, time, features]`. */
export function lstm(x: Tensor, weights: GateWeights, options?: LstmOptions): LstmResult {
  return call('lstm', x, weights, options);
}
