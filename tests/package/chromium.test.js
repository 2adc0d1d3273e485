import { openPage } from '../browser/support/chromium.js';
import { testPages } from './support/pages.js';

await testPages(openPage);
