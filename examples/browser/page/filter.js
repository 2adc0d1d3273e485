// The panel that filters a photo.
import { $, coalesced, milliseconds, onFiles, reporting } from './dom.js';
import { readKernel, setUpKernelEditor } from './kernel-editor.js';

function show(canvas, image) {
  Object.assign(canvas, { width: image.width, height: image.height });
  canvas.getContext('2d').putImageData(image, 0, 0);
}

export function setUpFilter(engine) {
  const status = $('#filter-status');
  let caption;

  const refresh = coalesced(() =>
    reporting(status, async () => {
      if (!caption) return undefined;
      const { image, ms } = await engine.call('filterPhoto', readKernel());
      show($('#filtered'), image);
      return `${caption}, filtered in ${milliseconds(ms)}`;
    }),
  );

  const open = (file) =>
    reporting(status, async () => {
      const { image, shrunk } = await engine.call('openPhoto', file);
      show($('#original'), image);
      show($('#filtered'), image);
      const size = `${shrunk ? 'shrunk to ' : ''}${image.width} × ${image.height}`;
      caption = `${file?.name ?? 'A drawn scene'}, ${size}`;
      await refresh();
    });

  setUpKernelEditor(refresh);
  onFiles($('#filter'), $('#photo-file'), ([file]) => open(file));
  $('#split').oninput = ({ target }) =>
    $('#compare').style.setProperty('--split', `${target.value}%`);
  open();
}
