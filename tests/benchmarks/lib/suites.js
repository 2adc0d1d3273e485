// How each suite reaches its libraries.
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { Hosts, processTransport } from './hosts.js';
import { BENCHMARKS, PYTHON, nativeProgram, setUp } from './setup.js';

const PYTHON_HOSTS = { pytorch: 'native/pytorch.py', onnxruntime: 'native/onnxruntime_network.py' };

function native(library, preset) {
  const program = nativeProgram(library, preset);
  if (!existsSync(program)) throw new Error(`${program} is not built`);
  return processTransport(program, ['--serve']);
}

/**
 * V8 first runs wasm through a baseline compiler, and never leaves it in the middle of a call. This
 * gives every library its optimised code from the first call, as a long-running program has it.
 */
const V8_FLAGS = '--no-liftoff';

const node = (library) =>
  processTransport(process.execPath, [V8_FLAGS, join(BENCHMARKS, 'wasm/node.js'), library]);

/** Installs and builds what `options.libraries` need, and gives the suite's `{ hosts, close }`. */
export async function openSuite(suite, options) {
  if (options.build) await setUp(suite, options);
  const browser =
    suite === 'chromium' && (await (await import('./browser.js')).openBrowser(V8_FLAGS));
  const hosts = new Hosts((library) => {
    const script = PYTHON_HOSTS[library];
    if (script) return processTransport(PYTHON, [join(BENCHMARKS, script)]);
    if (browser) return browser.connect(library);
    return suite === 'native' ? native(library, options.preset) : node(library);
  });
  if (suite !== 'native') hosts.versions[suite] = browser ? browser.version : process.versions.node;
  return {
    hosts,
    async close() {
      await hosts.close();
      if (browser) await browser.close();
    },
  };
}
