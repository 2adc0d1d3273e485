// Runs the docs' code samples as a user would: against the packed package and the installed library.
import assert from 'node:assert/strict';
import { existsSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { test } from 'node:test';
import { withBuildTools } from '../../scripts/lib/toolchain.js';
import { root } from '../js/support/process.js';
import { createProject, pack, succeed } from '../package/support/project.js';
import { SAMPLE_MODEL } from './model.js';
import { assertPrinted, withMarks } from './printed.js';
import { cOf, cppOf, javascriptOf, PAGES, readPage } from './samples.js';

const folder = await createProject(['--offline', await pack()]);

writeFileSync(join(folder, 'model.onnx'), SAMPLE_MODEL);

const nameOf = (page) => `sample_${page.replace(/\W/g, '_')}`;

for (const page of PAGES.filter(javascriptOf)) {
  test(`the JavaScript of ${page} runs, and prints what it shows`, async () => {
    const source = javascriptOf(page);
    writeFileSync(join(folder, `${nameOf(page)}.js`), withMarks(source));
    assertPrinted(source, await succeed(process.execPath, [`${nameOf(page)}.js`], folder));
  });
}

test('the C and C++ samples build, run, and print what they show', async () => {
  const write = (programsOf, extension, library) => {
    const programs = PAGES.flatMap((page) =>
      programsOf(page).map((source, i) => {
        const name = `${nameOf(page)}${i}_${extension}`;
        writeFileSync(join(folder, `${name}.${extension}`), withMarks(source));
        return { name, file: `${name}.${extension}`, library, source };
      }),
    );
    assert.ok(programs.length > 0);
    return programs;
  };
  const programs = [...write(cppOf, 'cc', 'convkit::convkit'), ...write(cOf, 'c', 'convkit::c')];
  const lists = [
    'cmake_minimum_required(VERSION 3.21)',
    'project(samples C CXX)',
    'set(CMAKE_C_FLAGS "-std=c99 -pedantic-errors")',
    'find_package(convkit REQUIRED)',
    ...programs.flatMap(({ name, file, library }) => [
      `add_executable(${name} ${file})`,
      `target_link_libraries(${name} ${library})`,
    ]),
  ];
  writeFileSync(join(folder, 'CMakeLists.txt'), lists.join('\n'));
  const cmake = (...args) => succeed('cmake', args, folder, { env: withBuildTools() });
  await cmake('--install', join(root, 'build/release'), '--prefix', 'prefix');
  await cmake('-B', 'build', '-G', 'Ninja', `-DCMAKE_PREFIX_PATH=${join(folder, 'prefix')}`);
  await cmake('--build', 'build');
  for (const { name, source } of programs) {
    assertPrinted(source, await succeed(join(folder, 'build', name), [], folder));
  }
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
