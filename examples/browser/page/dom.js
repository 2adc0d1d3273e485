// What the panels share. Text reaches the page through `textContent` alone, never as markup.
export const $ = (selector) => document.querySelector(selector);

export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

export const milliseconds = (ms) => `${ms.toFixed(ms < 10 ? 2 : ms < 100 ? 1 : 0)} ms`;
export const percent = (share) => `${(100 * share).toFixed(1)}%`;

export function say(status, text, failed = false) {
  status.textContent = text;
  status.classList.toggle('failed', failed);
}

export const reveal = (part) => part.scrollIntoView({ block: 'nearest' });

/** Runs `work`, and shows in `status` the text that it returns, if any, or why it failed. */
export async function reporting(status, work) {
  try {
    const text = await work();
    if (text !== undefined) say(status, text);
  } catch (error) {
    if (error.name === 'AbortError') return;
    say(status, error.message, true);
    reveal(status);
  }
}

/** Points `link` at `blob`, and frees what it pointed at before. */
export function offer(link, blob) {
  URL.revokeObjectURL(link.href);
  return (link.href = URL.createObjectURL(blob));
}

/** Makes the calls that come while `work` runs into one more run, so that no queue builds up. */
export function coalesced(work) {
  let [running, wanted] = [false, false];
  return async () => {
    wanted = true;
    if (running) return;
    running = true;
    while (wanted) {
      wanted = false;
      await work();
    }
    running = false;
  };
}

/** Calls `receive` with the files that are chosen in `picker`. */
export function onChosen(picker, receive) {
  picker.onchange = () => {
    if (picker.files.length > 0) receive([...picker.files]);
    picker.value = ''; // So that the same file can be chosen again.
  };
}

/** Calls `receive` with the files that are dropped on `panel` or chosen in `picker`. */
export function onFiles(panel, picker, receive) {
  panel.ondragover = () => panel.classList.add('dropping');
  panel.ondragleave = () => panel.classList.remove('dropping');
  panel.ondrop = ({ dataTransfer: { files } }) => {
    panel.classList.remove('dropping');
    if (files.length > 0) receive([...files]);
  };
  onChosen(picker, receive);
}
