# Builds and tests the native library on each system, and collects the Node addons into one package.
name: native

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  # The WebAssembly package. Its build also writes a header that the addons need.
  wasm:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-node@v4
        with:
          node-version: 24
      - run: npm run build -- --no-addon
      - uses: actions/upload-artifact@v4
        with:
          name: wasm
          path: |
            dist
            js/bindings/generated

  native:
    needs: wasm
    runs-on: ${{ matrix.runner }}
    container: ${{ matrix.container }}
    timeout-minutes: 90
    strategy:
      fail-fast: false
      matrix:
        include:
          # An addon needs the C library that it was built with or a newer one, so Linux is an old container.
          - runner: ubuntu-24.04
            container: ubuntu:22.04
            platforms: linux-x64
            cmake: -DCMAKE_C_COMPILER=gcc-12 -DCMAKE_CXX_COMPILER=g++-12
          - runner: ubuntu-24.04-arm
            container: ubuntu:22.04
            platforms: linux-arm64
            cmake: -DCMAKE_C_COMPILER=gcc-12 -DCMAKE_CXX_COMPILER=g++-12
          - runner: macos-15
            platforms: darwin-arm64 darwin-x64
            cmake: '"-DCMAKE_OSX_ARCHITECTURES=arm64;x86_64" -DCMAKE_OSX_DEPLOYMENT_TARGET=11.0'
          - runner: windows-2022
            platforms: win32-x64
            cmake: -T ClangCL -DCMAKE_MSVC_RUNTIME_LIBRARY=MultiThreaded
    steps:
      - if: matrix.container
        run: apt-get update && DEBIAN_FRONTEND=noninteractive apt-get install -y ca-certificates cmake g++-12 git make python3
      # The tests compare files byte for byte.
      - run: git config --global core.autocrlf false
      - uses: actions/checkout@v4
      - uses: actions/setup-node@v4
        with:
          node-version: 24
      - uses: actions/download-artifact@v4
        with:
          name: wasm
      - run: npm ci --ignore-scripts
      - name: Configure
        run: >
          cmake -B build/ci -DCMAKE_BUILD_TYPE=Release -DCONVKIT_XNNPACK=OFF -DCONVKIT_BUILD_TESTS=ON
          -DCONVKIT_BUILD_EXAMPLES=ON -DCONVKIT_BUILD_ADDON=ON ${{ matrix.cmake }}
      - name: Build
        run: |
          cmake --build build/ci --config Release --parallel 4
          cmake --build build/ci --config Release --parallel 4 --target convkit_addon
      - name: Test the library
        run: ctest --test-dir build/ci -C Release --output-on-failure --no-tests=error --parallel 4
      - name: Test the addon
        env:
          PLATFORMS: ${{ matrix.platforms }}
        run: |
          mkdir -p dist/native
          for platform in $PLATFORMS; do
            find build/ci/native/node -name convkit.node -exec cp {} "dist/native/$platform.node" \;
          done
          node --input-type=module -e "
            import assert from 'node:assert/strict';
            import * as ck from 'convkit';
            await ck.init({ backend: 'native' });
            const y = ck.conv(ck.tensor([1, 4, 9, 16], [4, 1]), ck.tensor([-1, 1], [2, 1, 1]));
            assert.deepEqual([...y.data()], [3, 5, 7]);"
      - uses: actions/upload-artifact@v4
        with:
          name: addon-${{ matrix.runner }}
          path: dist/native/*.node
          if-no-files-found: error

  package:
    needs: native
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-node@v4
        with:
          node-version: 24
      - uses: actions/download-artifact@v4
        with:
          name: wasm
      - uses: actions/download-artifact@v4
        with:
          pattern: addon-*
          merge-multiple: true
          path: dist/native
      - run: npm pack --ignore-scripts
      - uses: actions/upload-artifact@v4
        with:
          name: package
          path: convkit-*.tgz
          if-no-files-found: error
