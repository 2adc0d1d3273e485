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

const node = (library) =>
  processTransport(process.execPath, [join(BENCHMARKS, 'wasm/node.js'), library]);

/** Installs and builds what `options.libraries` need, and gives the suite's `{ hosts, close }`. */
export async function openSuite(suite, options) {
  if (options.build) await setUp(suite, options);
  const browser = suite === 'chromium' && (await (await import('./browser.js')).openBrowser());
  const hosts = new Hosts((library) => {
    const script = PYTHON_HOSTS[library];
    if (script) return processTransport(PYTHON, [join(BENCHMARKS, script)]);
    if (browser) return browser.connect(library);
    return suite === 'native' ? native(library, options.preset) : node(library);
  });
  hosts.jit = suite !== 'native';
  if (hosts.jit) hosts.versions[suite] = browser ? browser.version : process.versions.node;
  return {
    hosts,
    async close() {
      await hosts.close();
      if (browser) await browser.close();
    },
  };
}
