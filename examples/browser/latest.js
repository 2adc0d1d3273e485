/**
 * Gives a function that awaits a promise in its turn. One that settles after a later one has
 * succeeded is passed to `discard`, and rejects with an `AbortError`, which no panel reports.
 */
export function latestWins(discard = () => {}) {
  let [asked, won] = [0, 0];
  return async (promise) => {
    const turn = ++asked;
    const [{ status, value, reason }] = await Promise.allSettled([promise]);
    if (turn < won) {
      if (value) discard(value);
      throw new DOMException('A later choice has replaced this one.', 'AbortError');
    }
    if (status === 'rejected') throw reason;
    won = turn;
    return value;
  };
}
