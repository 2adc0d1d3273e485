// The entry of a bundled page.
import * as ck from 'convkit';
import * as worker from 'convkit/worker';
import { scenario } from './scenario.js';

globalThis.outcome = scenario(ck, worker);
