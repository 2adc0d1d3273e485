// The photo that the visitor last opened, in any panel. Undefined stands for the drawn scene.
import { latestWins } from '../latest.js';
import { $ } from './dom.js';

const inTurn = latestWins();
let photo;

export const currentPhoto = () => photo;

/** Makes `file` the current photo once `reading` has succeeded. Its owner reports a failure. */
export function adoptPhoto(file, reading) {
  if (!file) return;
  const adopt = () => ([photo, $('#photo-name').textContent] = [file, file.name]);
  inTurn(reading).then(adopt, () => {});
}
