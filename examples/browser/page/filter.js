// The panel that filters a photo. It filters the pixels that it shows: a small kernel's effect on a
// large photo would vanish if the result were shrunk afterwards.
import { setUpDivider } from './divider.js';
import { $, coalesced, milliseconds, onFiles, reporting } from './dom.js';
import { kernelFault, readKernel, setUpKernelEditor } from './kernel-editor.js';
import { adoptPhoto } from './photo.js';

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
  /** What was wrong with the kernel when the photo was opened, which may be out of sight. */
  let fault;

  async function filter() {
    if (!caption || frame.clientWidth === 0) return undefined;
    const view = readView();
    const { original, filtered, ms } = await engine.call('filterPhoto', { view, ...readKernel() });
    show($('#original'), original);
    show($('#filtered'), filtered);
    const size = `${filtered.width} × ${filtered.height}`;
    const part = view.corner ? `The ${size} pixels in view were` : `Shown at ${size}, and`;
    const warning = fault ? `\n${fault} Until then, the last whole kernel applies.` : '';
    return `${caption}. ${part} filtered in ${milliseconds(ms)}.${warning}`;
  }
  const refresh = coalesced(() => reporting(status, filter));

  const open = (file) =>
    reporting(status, async () => {
      const reading = engine.call('openPhoto', file);
      adoptPhoto(file, reading);
      const { width, height, backdrop } = await reading;
      fault = kernelFault();
      frame.style.setProperty('--width', width);
      frame.style.setProperty('--height', height);
      setActualSize(false);
      caption = `${file?.name ?? 'A drawn scene'}, ${width} × ${height}`;
      if (backdrop) caption += `, on ${backdrop} where it is transparent`;
      await refresh();
    });

  setUpKernelEditor(() => {
    fault &&= kernelFault();
    refresh();
  });
  setUpDivider();
  onFiles($('#filter'), $('#photo-file'), ([file]) => open(file));
  $('#actual-size').onclick = () => {
    setActualSize(!frame.classList.contains('actual-size'));
    refresh();
  };
  frame.onscroll = refresh;
  new ResizeObserver(refresh).observe(frame);
  open();
}
