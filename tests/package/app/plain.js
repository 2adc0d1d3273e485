// The entry of a page without a bundler. The query says which origin serves the package.
import { scenario } from './scenario.js';

const dist = `${new URLSearchParams(location.search).get('from') ?? ''}/node_modules/convkit/dist`;
const modules = Promise.all([import(`${dist}/index.js`), import(`${dist}/worker.js`)]);
globalThis.outcome = modules.then((loaded) => scenario(...loaded));
