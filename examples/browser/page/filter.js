// The panel that filters a photo. It filters the pixels that it shows: a small kernel's effect on a
// large photo would vanish if the result were shrunk afterwards.
import { $, coalesced, milliseconds, onFiles, reporting } from './dom.js';
import { readKernel, setUpKernelEditor } from './kernel-editor.js';
import { setCurrentPhoto } from './photo.js';

const frame = $('#frame');
const status = $('#filter-status');

function show(canvas, image) {
  Object.assign(canvas, { width: image.width, height: image.height });
  canvas.getContext('2d').putImageData(image, 0, 0);
}

/** The frame's size, and at 1:1 the photo's pixel that is in its top left corner. */
function readView() {
  const corner = [frame.scrollLeft, frame.scrollTop].map(Math.round);
  return {
    size: [frame.clientWidth, frame.clientHeight],
    corner: frame.classList.contains('actual-size') ? corner : undefined,
  };
}

function setActualSize(isOn) {
  $('#actual-size').ariaPressed = isOn;
  frame.classList.toggle('actual-size', isOn);
  frame.tabIndex = isOn ? 0 : -1;
  frame.scrollTo(
    (frame.scrollWidth - frame.clientWidth) / 2,
    (frame.scrollHeight - frame.clientHeight) / 2,
  );
}

export function setUpFilter(engine) {
  let caption;

  async function filter() {
    if (!caption || frame.clientWidth === 0) return undefined;
    const view = readView();
    const { original, filtered, ms } = await engine.call('filterPhoto', { view, ...readKernel() });
    show($('#original'), original);
    show($('#filtered'), filtered);
    const size = `${filtered.width} × ${filtered.height}`;
    const part = view.corner ? `The ${size} pixels in view were` : `Shown at ${size}, and`;
    return `${caption}. ${part} filtered in ${milliseconds(ms)}.`;
  }
  // A number that is half typed is a failure too, and must not move the page.
  const refresh = coalesced(() => reporting(status, filter, { scroll: false }));

  const open = (file) =>
    reporting(status, async () => {
      const { width, height, backdrop } = await engine.call('openPhoto', file);
      if (file) setCurrentPhoto(file);
      frame.style.setProperty('--width', width);
      frame.style.setProperty('--height', height);
      setActualSize(false);
      caption = `${file?.name ?? 'A drawn scene'}, ${width} × ${height}`;
      if (backdrop) caption += `, on ${backdrop} where it is transparent`;
      await refresh();
    });

  setUpKernelEditor(refresh);
  onFiles($('#filter'), $('#photo-file'), ([file]) => open(file));
  $('#split').oninput = ({ target }) =>
    $('#compare').style.setProperty('--split', `${target.value}%`);
  $('#actual-size').onclick = () => {
    setActualSize(!frame.classList.contains('actual-size'));
    refresh();
  };
  frame.onscroll = refresh;
  new ResizeObserver(refresh).observe(frame);
  open();
}
