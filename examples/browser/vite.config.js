// Serves the demo to this machine alone, cross-origin isolated so that convkit can use threads.
import { fileURLToPath } from 'node:url';

export default {
  root: fileURLToPath(new URL('.', import.meta.url)),
  appType: 'mpa',
  clearScreen: false,
  optimizeDeps: { noDiscovery: true },
  server: {
    host: '127.0.0.1',
    headers: {
      'Cross-Origin-Opener-Policy': 'same-origin',
      'Cross-Origin-Embedder-Policy': 'require-corp',
    },
    fs: { allow: ['.', '../digits', '../../dist', '../../node_modules'] },
  },
};
