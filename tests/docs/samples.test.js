// Runs the docs' code samples as a user would: against the packed package and the installed library.
import assert from 'node:assert/strict';
import { existsSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { test } from 'node:test';
import { withBuildTools } from '../../scripts/lib/toolchain.js';
import { onnx, weight } from '../js/support/onnx.js';
import { root } from '../js/support/process.js';
import { createProject, pack, succeed } from '../package/support/project.js';
import { cppOf, javascriptOf, PAGES, readPage } from './samples.js';

const folder = await createProject(['--offline', await pack()]);

// The model that the samples load.
writeFileSync(
  join(folder, 'model.onnx'),
  onnx({
    inputs: { image: ['batch', 3, 'height', 'width'] },
    outputs: { mask: ['batch', 1, 'height', 'width'] },
    weights: { 'conv.weight': weight(1, 3, 3, 3), 'conv.bias': weight(1) },
    nodes: [
      ['Conv', 'image conv.weight conv.bias', 'c', { pads: [1, 1, 1, 1] }],
      ['Sigmoid', 'c', 'mask'],
    ],
  }),
);

const nameOf = (page) => `sample_${page.replace(/\W/g, '_')}`;

for (const page of PAGES.filter(javascriptOf)) {
  test(`the JavaScript of ${page} runs`, async () => {
    writeFileSync(join(folder, `${nameOf(page)}.js`), javascriptOf(page));
    await succeed(process.execPath, [`${nameOf(page)}.js`], folder);
  });
}

test('the C++ samples build and run', async () => {
  const names = PAGES.flatMap((page) =>
    cppOf(page).map((source, i) => {
      writeFileSync(join(folder, `${nameOf(page)}${i}.cc`), source);
      return `${nameOf(page)}${i}`;
    }),
  );
  assert.ok(names.length > 0);
  const lists = [
    'cmake_minimum_required(VERSION 3.21)',
    'project(samples CXX)',
    'find_package(convkit REQUIRED)',
    'link_libraries(convkit::convkit)',
    ...names.map((name) => `add_executable(${name} ${name}.cc)`),
  ];
  writeFileSync(join(folder, 'CMakeLists.txt'), lists.join('\n'));
  const cmake = (...args) => succeed('cmake', args, folder, { env: withBuildTools() });
  await cmake('--install', join(root, 'build/release'), '--prefix', 'prefix');
  await cmake('-B', 'build', '-G', 'Ninja', `-DCMAKE_PREFIX_PATH=${join(folder, 'prefix')}`);
  await cmake('--build', 'build');
  for (const name of names) await succeed(join(folder, 'build', name), [], folder);
});

test('links between pages lead to a file and a heading', () => {
  const slug = (heading) =>
    heading
      .toLowerCase()
      .replace(/[^\w -]/g, '')
      .replaceAll(' ', '-');
  const broken = PAGES.flatMap((page) => {
    const prose = readPage(page).replace(/```[^]*?```|`[^`\n]*`/g, '');
    const links = [...prose.matchAll(/\]\((?!https?:)([^)#]*)(?:#([^)]*))?\)/g)];
    const leads = ([, file, anchor]) => {
      const target = file ? join(dirname(page), file) : page;
      if (!existsSync(join(root, target))) return false;
      return (
        !anchor ||
        readPage(target)
          .match(/(?<=^#+ ).*/gm)
          .map(slug)
          .includes(anchor)
      );
    };
    return links.filter((link) => !leads(link)).map(([link]) => `${page}: ${link}`);
  });
  assert.deepEqual(broken, []);
});
