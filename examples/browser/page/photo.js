// The photo that the visitor last opened, in any panel. Undefined stands for the drawn scene.
import { $ } from './dom.js';

let photo;

export const currentPhoto = () => photo;

export function setCurrentPhoto(file) {
  photo = file;
  $('#photo-name').textContent = file.name;
}
