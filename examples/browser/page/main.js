// The page only draws and listens. All of convkit's work is done in ../worker and ../worklet.
import { setUpDigits } from './digits.js';
import { $, reporting } from './dom.js';
import { startEngine } from './engine.js';
import { setUpFilter } from './filter.js';
import { setUpModel } from './model.js';
import { setUpSound } from './sound.js';

// A file that misses its panel would otherwise replace the page.
for (const type of ['dragover', 'drop']) addEventListener(type, (event) => event.preventDefault());

await reporting($('#engine-status'), async () => {
  const engine = startEngine();
  setUpFilter(engine);
  setUpDigits(engine);
  setUpModel();
  setUpSound();
  const { simd, threads, note } = await engine.call('info');
  $('#simd').textContent = simd;
  $('#threads').textContent = threads;
  $('main').inert = false;
  return note ?? '';
});
