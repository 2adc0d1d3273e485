/** Draws lists of `[x, y]` with a round white pen. The pad and the worker both draw a digit so. */
export function strokeAll(context, strokes, lineWidth) {
  Object.assign(context, { lineWidth, lineCap: 'round', lineJoin: 'round', strokeStyle: '#fff' });
  context.beginPath();
  for (const stroke of strokes) {
    const [x, y] = stroke[0];
    context.moveTo(x + lineWidth / 100, y); // A line of no length would leave no dot.
    for (const point of stroke) context.lineTo(...point);
  }
  context.stroke();
}
