// The line between the original and the filtered photo. A finger moves it only by going sideways, so
// that it can also scroll.
import { $ } from './dom.js';

/** How far a finger goes before its direction counts. */
const SLOP = 8;

export function setUpDivider() {
  const [area, slider] = [$('#compare'), $('#split')];
  let drag;
  slider.oninput = () => area.style.setProperty('--split', `${slider.value}%`);

  function follow({ clientX, clientY, pointerId }) {
    if (!drag || !area.hasPointerCapture(pointerId)) return;
    drag.isOn ||= Math.abs(clientX - drag.x) > Math.max(Math.abs(clientY - drag.y), SLOP);
    if (!drag.isOn) return;
    const { left, width } = area.getBoundingClientRect();
    slider.value = (100 * (clientX - left)) / width;
    slider.oninput();
  }

  area.onpointerdown = (event) => {
    drag = undefined;
    // At 1:1 the photo itself scrolls sideways.
    if (event.button !== 0 || event.target.matches('.actual-size :not(.divider)')) return;
    area.setPointerCapture(event.pointerId);
    drag = { x: event.clientX, y: event.clientY, isOn: event.pointerType === 'mouse' };
    follow(event);
  };
  area.onpointermove = follow;
}
