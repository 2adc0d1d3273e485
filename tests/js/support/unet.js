/** A small U-Net in the tensor API, from `{ x: [N, H, W, 2] }` with even sides to `{ mask }`. */
export function createUNet(ck) {
  const parameters = {
    down: ck.heNormal([3, 3, 2, 4], { seed: 1 }),
    middle: ck.heNormal([3, 3, 4, 8], { seed: 2 }),
    up: ck.heNormal([3, 3, 12, 4], { seed: 3 }),
    head: ck.heNormal([1, 1, 4, 1], { seed: 4 }),
    bias: ck.zeros([1]),
  };
  const block = (x, weight) => ck.relu(ck.conv(x, weight, { padding: 'same' }));
  const forward = ({ x }) => {
    const skip = block(x, parameters.down);
    const low = block(ck.maxPool(skip, { window: [2, 2] }), parameters.middle);
    const joined = ck.concat([ck.upsample(low, { scale: [2, 2] }), skip], { axis: -1 });
    const logits = ck.conv(block(joined, parameters.up), parameters.head, {
      bias: parameters.bias,
    });
    return { mask: ck.sigmoid(logits) };
  };
  return { parameters, forward };
}
